//! memleak's kernel programs.
//!
//! | Program | Hook | Yields |
//! | --- | --- | --- |
//! | `call_entry` | allocator and mapping functions; their callers; an interpreter's births | frees, unmaps, calls to finish; blocks; objects |
//! | `call_return` | their returns | allocations and mappings, with stacks |
//! | `call_session` | both, where the kernel has uprobe sessions | the same, for fewer traps |
//! | `relay_entry`, `relay_return` | the same probes, where the kernel has no cookies | a jump to the first two |
//! | `cpu_tick` | each processor's clock | the stacks of targets that are running |
//! | `task_fork`, `task_exec`, `task_exit`, `task_signal`, `oom_victim` | raw tracepoints | a target's life |
//!
//! The hot path's rules: never write to the target; decide against a call before touching a hash
//! map or the clock; wake the reader only when it is needed; count every event that is dropped.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "BPF atomics are only reachable through intrinsics")]

mod call;
mod cookie;
mod cursor;
mod entry;
mod interpreter;
mod lifecycle;
mod maps;
mod pending;
mod regs;
mod result;
mod ring;
mod sampler;
mod scratch;
#[cfg(not(feature = "basic"))]
mod session;
mod stack_cache;
mod walk;

use aya_ebpf::{
    macros::{uprobe, uretprobe},
    programs::{ProbeContext, RetProbeContext},
};

use crate::call::Hit;

#[uprobe]
pub fn call_entry(context: ProbeContext) -> u32 {
    if let Some(hit) = Hit::new(context.regs.cast()) {
        entry::enter(&hit);
    }
    0
}

#[uretprobe]
pub fn call_return(context: RetProbeContext) -> u32 {
    if let Some(hit) = Hit::new(context.regs.cast()) {
        result::returned(&hit);
    }
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// The kernel offers the helpers that read user memory only to GPL-compatible programs.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
