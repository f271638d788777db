//! The state of a walk, and the loops that work on it.

use aya_ebpf::{macros::map, maps::PerCpuArray};
use memleak_common::{Allocation, MAX_DEPTH, MAX_INTERPRETED, Word};

use crate::{cursor::Cursor, maps, stack_cache::StackCache};

pub const CONTINUE: i64 = 0;
pub const STOP: i64 = 1;
pub const MOST_WORDS: usize = MAX_DEPTH + 2 * MAX_INTERPRETED;
/// The verifier knows the bounds of a remainder only by a power of two.
pub const WORDS: usize = MOST_WORDS.next_power_of_two();

/// A program can be preempted, so each CPU has room for a few events at once.
const SLOTS: u32 = 4;
/// Whether [`find_stack_top`] can ever tell.
pub const FINDS_TOP: bool = cfg!(not(feature = "basic"));

#[map]
pub static SCRATCH: PerCpuArray<Scratch> = PerCpuArray::with_max_entries(SLOTS, 0);

/// The loops' state lives here, where the verifier doesn't follow values, so it checks them fast.
#[repr(C)]
pub struct Scratch {
    pub busy: Word,
    pub slot: u64,
    pub count: u64,
    pub depth: u64,
    pub address_mask: u64,
    pub next_page: u64,
    pub pages_left: u64,
    pub stack_top: u64,
    pub stack: StackCache,
    pub cursor: Cursor,
    pub head: Allocation,
    pub frames: [u64; WORDS],
}

/// Releasing its `busy` gives it back.
#[inline(always)]
pub fn claim() -> Option<&'static mut Scratch> {
    (0..SLOTS).find_map(|slot| {
        // SAFETY: the pointer is into this CPU's map value, and `busy` makes its use exclusive.
        let scratch = unsafe { &mut *SCRATCH.get_ptr_mut(slot)? };
        maps::claim_local(&scratch.busy).then(|| {
            scratch.slot = slot.into();
            scratch
        })
    })
}

/// Runs `$body` on the scratch until it says to stop, or so many times. The two names are for
/// functions that it may have to define.
#[cfg(not(feature = "basic"))]
macro_rules! repeat {
    ($scratch:expr, $times:expr, $body:ident, $all:ident, $once:ident) => {{
        extern "C" fn $once(_: u64, scratch: &mut &mut Scratch) -> i64 {
            $body(scratch)
        }
        let (times, state): (u32, &mut &mut Scratch) = ($times, $scratch);
        let (body, state) = ($once as *mut core::ffi::c_void, (&raw mut *state).cast());
        // SAFETY: the body takes a pointer to what `state` points to, which is on the stack.
        unsafe { aya_ebpf::helpers::bpf_loop(times, body, state, 0) };
    }};
}

/// The verifier checks a global function once, and not for each call. It may take only numbers.
#[cfg(feature = "basic")]
macro_rules! repeat {
    ($scratch:expr, $times:expr, $body:ident, $all:ident, $once:ident) => {{
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $once(slot: u32) -> i64 {
            let Some(scratch) = $crate::scratch::SCRATCH.get_ptr_mut(slot) else { return STOP };
            // SAFETY: the caller has claimed the slot, and does not use it meanwhile.
            $body(unsafe { &mut *scratch })
        }
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $all(slot: u32) -> u32 {
            (0..$times).any(|_| $once(slot) == STOP).into()
        }
        let scratch: &mut &mut Scratch = $scratch;
        // The compiler must not take the scratch to be unchanged by a call that is not given it.
        core::hint::black_box(&raw mut **scratch);
        // Nor may it leave the result unset, which the verifier wants of a global function.
        core::hint::black_box($all(scratch.slot as u32));
    }};
}
pub(crate) use repeat;

/// It stays zero while the mappings are being changed.
#[inline(always)]
pub fn find_stack_top(scratch: &mut &mut Scratch) {
    scratch.stack_top = 0;
    #[cfg(not(feature = "basic"))]
    {
        use aya_ebpf::helpers::{bpf_find_vma, bpf_get_current_task_btf};

        /// `vm_start` and `vm_end` lead `struct vm_area_struct`.
        extern "C" fn note_top(_: u64, area: &[u64; 2], scratch: &mut &mut Scratch) -> i64 {
            scratch.stack_top = area[1];
            0
        }
        let sp = scratch.head.registers.sp;
        let (found, state) = (note_top as *mut core::ffi::c_void, (&raw mut *scratch).cast());
        // SAFETY: the callback has the signature that the helper calls it with.
        unsafe { bpf_find_vma(bpf_get_current_task_btf(), sp, found, state, 0) };
    }
}
