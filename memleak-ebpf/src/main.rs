//! memleak's kernel programs.
//!
//! | Program | Hook | Yields |
//! | --- | --- | --- |
//! | `call_entry` | allocator and mapping functions; their callers; an interpreter's births | frees, unmaps, calls to finish; blocks; objects |
//! | `call_return` | their returns | allocations and mappings, with stacks |
//! | `call_session` | both, where the kernel has uprobe sessions | the same, for fewer traps |
//! | `task_fork`, `task_exec`, `task_exit`, `oom_victim` | raw tracepoints | a target's life |
//!
//! The hot path's rules: never write to the target; decide against a call before touching a hash
//! map or the clock; wake the reader only when it is needed; count every event that is dropped.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "BPF atomics are only reachable through intrinsics")]

mod call;
mod cursor;
mod entry;
mod interpreter;
mod lifecycle;
mod maps;
mod pending;
mod result;
mod ring;
mod scratch;
mod stack_cache;
mod walk;

use aya_ebpf::{
    bindings::pt_regs,
    helpers::{bpf_get_attach_cookie, bpf_get_func_ip},
    macros::{uprobe, uretprobe},
    programs::{ProbeContext, RetProbeContext},
};
use memleak_common::{Cookie, Op};

use crate::call::Hit;

#[uprobe]
pub fn call_entry(context: ProbeContext) -> u32 {
    if let Some(hit) = Hit::new(context.regs) {
        entry::enter(&hit);
    }
    0
}

#[uretprobe]
pub fn call_return(context: RetProbeContext) -> u32 {
    if let Some(hit) = Hit::new(context.regs) {
        result::returned(&hit);
    }
    0
}

/// What a session program returns on entry. aya's `#[uprobe]` would always return zero.
const TAKE_RETURN: u32 = 0;
const SKIP_RETURN: u32 = 1;

#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn call_session(regs: *mut pt_regs) -> u32 {
    let Some(hit) = Hit::new(regs) else { return SKIP_RETURN };
    // On entry the instruction pointer is the probe's own address.
    // SAFETY: the helper takes this program's context.
    if unsafe { bpf_get_func_ip(regs.cast()) } != hit.regs().rip {
        result::returned(&hit);
    } else if entry::enter(&hit) {
        return TAKE_RETURN;
    }
    SKIP_RETURN
}

/// The benchmarks' floor: the traps of a call that isn't sampled, with no work.
#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn empty(_: *mut pt_regs) -> u32 {
    SKIP_RETURN
}

/// The same for a call that is recorded.
#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn empty_return(regs: *mut pt_regs) -> u32 {
    // SAFETY: the helper takes this program's context.
    let cookie = Cookie(unsafe { bpf_get_attach_cookie(regs.cast()) });
    let wanted = cookie.op().is_some_and(Op::has_result) && !cookie.has(Cookie::BY_EXIT);
    if wanted { TAKE_RETURN } else { SKIP_RETURN }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// The kernel offers the helpers that read user memory only to GPL-compatible programs.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
