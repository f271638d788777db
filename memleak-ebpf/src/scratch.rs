//! The state of a walk, and the loops that work on it.

use core::ffi::c_void;

use aya_ebpf::helpers::{bpf_find_vma, bpf_get_current_task_btf, bpf_loop};
use memleak_common::{Allocation, MAX_DEPTH, MAX_INTERPRETED, Word};

use crate::{cursor::Cursor, stack_cache::StackCache};

pub const CONTINUE: i64 = 0;
pub const STOP: i64 = 1;
pub const MOST_WORDS: usize = MAX_DEPTH + 2 * MAX_INTERPRETED;
/// The verifier knows the bounds of a remainder only by a power of two.
pub const WORDS: usize = MOST_WORDS.next_power_of_two();

/// The loops' state lives here, where the verifier doesn't follow values, so it checks them fast.
#[repr(C)]
pub struct Scratch {
    pub busy: Word,
    pub count: u64,
    pub depth: u64,
    pub next_page: u64,
    pub stack_top: u64,
    pub stack: StackCache,
    pub cursor: Cursor,
    pub head: Allocation,
    pub frames: [u64; WORDS],
}

#[inline(always)]
pub fn repeat(
    times: u32,
    body: extern "C" fn(u64, &mut &mut Scratch) -> i64,
    state: &mut &mut Scratch,
) {
    // SAFETY: `body` takes a pointer to what `state` points to, which is on the stack.
    unsafe { bpf_loop(times, body as *mut c_void, (&raw mut *state).cast(), 0) };
}

/// It stays zero while the mappings are being changed.
#[inline(always)]
pub fn find_stack_top(scratch: &mut &mut Scratch) {
    let sp = scratch.head.registers.sp;
    scratch.stack_top = 0;
    let (found, state) = (note_stack_top as *mut c_void, (&raw mut *scratch).cast());
    // SAFETY: the callback has the signature that the helper calls it with.
    unsafe { bpf_find_vma(bpf_get_current_task_btf(), sp, found, state, 0) };
}

/// `vm_start` and `vm_end` lead `struct vm_area_struct`.
extern "C" fn note_stack_top(_: u64, area: &[u64; 2], scratch: &mut &mut Scratch) -> i64 {
    scratch.stack_top = area[1];
    0
}
