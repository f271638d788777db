//! Tracepoints that follow a target's life. For any other process they cost one lookup.

use aya_ebpf::{
    helpers::{
        bpf_get_current_pid_tgid, bpf_get_current_task, bpf_ktime_get_ns, bpf_probe_read_kernel,
    },
    macros::raw_tracepoint,
    programs::RawTracePointContext,
};
use memleak_common::{Event, Tag};

use crate::{
    maps::{GLOBAL, SLOTS, TARGETS},
    ring,
};

#[inline(always)]
fn current_slot() -> Option<u32> {
    // SAFETY: the value is copied at once.
    unsafe { SLOTS.get((bpf_get_current_pid_tgid() >> 32) as u32) }.copied()
}

#[inline(always)]
fn announce(tag: Tag, slot: u32, address: u64) {
    let Some(global) = GLOBAL.get(0) else { return };
    let tid = bpf_get_current_pid_tgid() as u32;
    // SAFETY: the helper has no preconditions.
    let size = unsafe { bpf_ktime_get_ns() };
    let event = Event { tag: tag as u8, walk_end: 0, slot: slot as u16, tid, address, size };
    ring::announce(global, &event);
}

/// The second argument is the flags of `clone`.
#[raw_tracepoint]
pub fn task_fork(context: RawTracePointContext) -> u32 {
    const CLONE_VM: u64 = 0x100;
    const CLONE_THREAD: u64 = 0x1_0000;
    let flags: u64 = context.arg(1);
    if flags & CLONE_THREAD == 0
        && let Some(slot) = current_slot()
    {
        announce(Tag::Fork, slot, flags & CLONE_VM);
    }
    0
}

/// The probes outlast exec. They are silenced here, before the new program can reach the ledger.
#[raw_tracepoint]
pub fn task_exec(_: RawTracePointContext) -> u32 {
    if let Some(slot) = current_slot()
        && let Some(target) = TARGETS.get(slot)
    {
        target.active.set(0);
        announce(Tag::Exec, slot, 0);
    }
    0
}

#[raw_tracepoint]
pub fn task_exit(_: RawTracePointContext) -> u32 {
    if let Some(slot) = current_slot() {
        // SAFETY: the helper has no preconditions.
        announce(Tag::ThreadExit, slot, unsafe { bpf_get_current_task() });
    }
    0
}

/// The arguments are the signal, its details, and its action, which begins with the handler.
#[raw_tracepoint]
pub fn task_signal(context: RawTracePointContext) -> u32 {
    /// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS.
    const CRASHES: u64 = 0b1_1111 << 4 | 1 << 11 | 1 << 31;
    const DEFAULT_ACTION: u64 = 0;
    let signal = context.arg::<u64>(0) & 0xff;
    if signal < 32
        && CRASHES >> signal & 1 == 1
        && let Some(slot) = current_slot()
        // SAFETY: the helper fails on a bad address.
        && unsafe { bpf_probe_read_kernel(context.arg::<u64>(2) as *const u64) } == Ok(DEFAULT_ACTION)
    {
        announce(Tag::Crash, slot, signal);
    }
    0
}

/// The daemon matches victims with exiting threads, which needs no kernel struct's layout.
#[raw_tracepoint]
pub fn oom_victim(context: RawTracePointContext) -> u32 {
    announce(Tag::Victim, u16::MAX.into(), context.arg(0));
    0
}
