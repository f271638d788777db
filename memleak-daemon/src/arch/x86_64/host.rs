//! What memleak needs to run on x86-64.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use nix::{sys::ptrace, unistd::Pid};

use super::isa::ISA;
use crate::arch::{isa::Isa, stopped::Stopped};

pub static HOST: &Isa = &ISA;

/// What the kernel writes over a probed instruction.
pub const BREAKPOINT: &[u8] = &[0xcc];

/// What a dynamic loader calls here, besides what it calls everywhere.
pub const LOADER_CALLS: &[i64] = {
    use libc::*;
    &[SYS_access, SYS_open, SYS_stat, SYS_readlink, SYS_arch_prctl]
};

/// Starts to load an item into the processor's cache.
pub fn prefetch<T>(item: &T) {
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast()) };
}

/// `None` unless the calling thread holds it in a ptrace stop.
pub fn stopped(tid: u32) -> Option<Stopped> {
    let registers = ptrace::getregs(Pid::from_raw(tid as i32)).ok()?;
    // SAFETY: the struct is only words.
    (ISA.stopped)(&unsafe { std::mem::transmute::<libc::user_regs_struct, [u64; 27]>(registers) })
}

pub fn enables_shadow_stack(thread: &Stopped) -> bool {
    const ARCH_SHSTK_ENABLE: u64 = 0x5001;
    thread.system_call.is_some_and(|(call, _)| call == libc::SYS_arch_prctl)
        && thread.argument == ARCH_SHSTK_ENABLE
}

/// `status` reads a field of the process's status file.
pub fn has_shadow_stack(status: impl FnOnce(&str) -> Option<String>) -> bool {
    status("x86_Thread_features").is_some_and(|list| list.contains("shstk"))
}

/// Functions whose instructions are known, for measuring what each kind of probe costs.
pub mod specimens {
    #[unsafe(naked)]
    pub extern "C" fn emulated() {
        std::arch::naked_asm!("push rbx", "pop rbx", "ret")
    }

    #[unsafe(naked)]
    pub extern "C" fn stepped() {
        std::arch::naked_asm!("xor eax, eax", "ret")
    }

    /// Returns null, so that nothing is recorded.
    #[unsafe(naked)]
    pub extern "C" fn returning() {
        std::arch::naked_asm!("push rbx", "xor eax, eax", "pop rbx", "ret")
    }

    /// Returns an address, so that it is recorded. The reader drops the event.
    #[unsafe(naked)]
    pub extern "C" fn allocating() {
        std::arch::naked_asm!("push rbx", "mov eax, 16", "pop rbx", "ret")
    }
}
