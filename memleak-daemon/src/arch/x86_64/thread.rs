//! A thread's registers, its stack and the system calls that only this architecture has.

use libc::user_regs_struct;
use nix::{sys::ptrace, unistd::Pid};

use crate::arch::stopped::Stopped;

/// A function may keep data this far below the stack pointer.
pub const RED_ZONE: u64 = 128;
/// The size of glibc's thread control block.
pub const CONTROL_BLOCK: u64 = 2304;
/// How many registers can hold a pointer.
pub const REGISTERS: u64 = 16;
/// How many registers a function may save for its caller.
pub const PRESERVED_REGISTERS: u64 = 6;
/// What a dynamic loader calls here, besides what it calls everywhere.
pub const LOADER_CALLS: &[i64] = {
    use libc::*;
    &[SYS_access, SYS_open, SYS_stat, SYS_readlink, SYS_arch_prctl]
};

/// `None` unless the calling thread holds it in a ptrace stop.
pub fn stopped(tid: u32) -> Option<Stopped> {
    ptrace::getregs(Pid::from_raw(tid as i32)).ok().map(by_purpose)
}

/// The registers as a core file has them. `None` if they are cut off.
pub fn dumped(bytes: &[u8]) -> Option<Stopped> {
    let bytes = bytes.get(..size_of::<user_regs_struct>())?;
    // SAFETY: there are enough bytes, and the struct is only integers.
    Some(by_purpose(unsafe { bytes.as_ptr().cast::<user_regs_struct>().read_unaligned() }))
}

fn by_purpose(r: user_regs_struct) -> Stopped {
    Stopped {
        stack_pointer: r.rsp,
        thread_pointer: r.fs_base,
        system_call: i64::try_from(r.orig_rax).ok(),
        argument: r.rdi,
        result: r.rax,
        preserved: vec![r.rbx, r.rbp, r.r12, r.r13, r.r14, r.r15],
        scratch: vec![r.rax, r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11],
    }
}

pub fn enables_shadow_stack(thread: &Stopped) -> bool {
    const ARCH_SHSTK_ENABLE: u64 = 0x5001;
    thread.system_call == Some(libc::SYS_arch_prctl) && thread.argument == ARCH_SHSTK_ENABLE
}

/// `status` reads a field of the process's status file.
pub fn has_shadow_stack(status: impl FnOnce(&str) -> Option<String>) -> bool {
    status("x86_Thread_features").is_some_and(|list| list.contains("shstk"))
}
