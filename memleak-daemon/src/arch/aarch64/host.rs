//! What memleak needs to run on arm64.

use nix::{sys::ptrace, unistd::Pid};
use object::elf::{NT_ARM_TLS, NT_PRSTATUS};

use super::isa::ISA;
use crate::arch::{isa::Isa, stopped::Stopped};

pub static HOST: &Isa = &ISA;

/// What the kernel writes over a probed instruction: `brk 5`.
pub const BREAKPOINT: &[u8] = &[0xa0, 0, 0x20, 0xd4];

/// What a dynamic loader calls here, besides what it calls everywhere.
pub const LOADER_CALLS: &[i64] = &[];

/// Starts to load an item into the processor's cache.
pub fn prefetch<T>(item: &T) {
    // SAFETY: every arm64 processor has the instruction, and it changes nothing.
    unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) item, options(nostack, readonly)) };
}

/// `None` unless the calling thread holds it in a ptrace stop.
pub fn stopped(tid: u32) -> Option<Stopped> {
    let [thread_pointer] = register_set(tid, NT_ARM_TLS)?;
    let stopped = (ISA.stopped)(&register_set::<34>(tid, NT_PRSTATUS)?)?;
    let code = |address| Some(ptrace::read(Pid::from_raw(tid as i32), address as _).ok()? as u32);
    Some(Stopped { thread_pointer, ..stopped }.checked(code))
}

fn register_set<const N: usize>(tid: u32, set: u32) -> Option<[u64; N]> {
    let mut words = [0; N];
    let mut place = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: 8 * N };
    // SAFETY: the kernel writes no more than `place` has room for.
    let error = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, set as usize, &raw mut place) };
    (error == 0).then_some(words)
}

/// A kernel offers guarded control stacks only if its uprobes keep them right, or it has none.
pub fn enables_shadow_stack(_: &Stopped) -> bool {
    false
}

pub fn has_shadow_stack(_status: impl FnOnce(&str) -> Option<String>) -> bool {
    false
}

/// Functions whose instructions are known, for measuring what each kind of probe costs.
pub mod specimens {
    #[unsafe(naked)]
    pub extern "C" fn emulated() {
        std::arch::naked_asm!("adr x9, .", "ret")
    }

    #[unsafe(naked)]
    pub extern "C" fn stepped() {
        std::arch::naked_asm!("mov x0, 0", "ret")
    }

    /// Returns null, so that nothing is recorded.
    #[unsafe(naked)]
    pub extern "C" fn returning() {
        std::arch::naked_asm!("adr x9, .", "mov x0, 0", "ret")
    }

    /// Returns an address, so that it is recorded. The reader drops the event.
    #[unsafe(naked)]
    pub extern "C" fn allocating() {
        std::arch::naked_asm!("adr x9, .", "mov x0, 16", "ret")
    }
}
