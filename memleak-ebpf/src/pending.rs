//! What is remembered of a call until it returns.
//!
//! A call is named by its stack pointer, so that a thread has no state that could go stale. A heap
//! call lies in its thread's stripe, unless that is taken. Others go in a hash map, which is dearer.

use aya_ebpf::{macros::map, maps::LruHashMap};
use memleak_common::{Cookie, Group, Stripe};

use crate::{call::Hit, maps};

/// Calls in flight whose stripes were taken. Those that never return, as after `longjmp`, age out.
#[map]
static SPILLED: LruHashMap<CallKey, Pending> = LruHashMap::with_max_entries(1 << 15, 0);

#[repr(C)]
struct CallKey {
    tid: u32,
    slot: u32,
    sp: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pending {
    pub cookie: Cookie,
    /// Zero if it wasn't read.
    pub return_address: u64,
    pub address: u64,
    pub size: u64,
    /// The sample interval, or [`Self::UNSAMPLED`]; for mappings, the protection.
    pub detail: u64,
}

impl Pending {
    /// A `realloc` that is followed only to learn whether it fails.
    pub const UNSAMPLED: u64 = u64::MAX;
}

#[inline(always)]
fn key(hit: &Hit, sp: u64) -> CallKey {
    CallKey { tid: hit.tid, slot: hit.cookie.slot().into(), sp }
}

#[inline(always)]
fn is_in_stripe(hit: &Hit, sp: u64) -> bool {
    hit.stripe().caller.get() == u64::from(hit.tid) && hit.stripe().sp.get() == sp
}

#[inline(always)]
fn place(stripe: &Stripe) -> *mut Pending {
    const { assert!(size_of::<Pending>() == 5 * 8) };
    stripe.call.as_ptr().cast_mut().cast()
}

/// The reference lasts until the thread's next [`insert`] or [`remove`].
#[inline(always)]
pub fn get(hit: &Hit, sp: u64) -> Option<&Pending> {
    if is_in_stripe(hit, sp) {
        // SAFETY: the words are cells, and only the stripe's caller uses them.
        return Some(unsafe { &*place(hit.stripe()) });
    }
    if hit.stripe().spilled.get() == 0 {
        return None;
    }
    // SAFETY: only this thread changes the entries under its id.
    unsafe { SPILLED.get(key(hit, sp)) }
}

#[inline(always)]
pub fn remove(hit: &Hit, sp: u64) {
    let stripe = hit.stripe();
    if is_in_stripe(hit, sp) {
        stripe.caller.set(0);
    } else if stripe.spilled.get() != 0 && SPILLED.remove(key(hit, sp)).is_ok() {
        maps::add(&stripe.spilled, u64::MAX);
    }
}

/// The daemon clears the stripes between the heap's windows, when other calls may be in flight.
#[inline(always)]
fn is_heap(hit: &Hit) -> bool {
    hit.cookie.op().is_some_and(|op| op.group() == Group::Heap)
}

/// Whether [`insert`] would likely use the stripe.
#[inline(always)]
pub fn stripe_is_free(hit: &Hit) -> bool {
    maps::CAN_CLAIM && is_heap(hit) && hit.stripe().caller.get() == 0
}

/// Returns whether there was room.
#[inline(always)]
pub fn insert(hit: &Hit, sp: u64, call: &Pending) -> bool {
    let stripe = hit.stripe();
    remove(hit, sp);
    if is_heap(hit) && maps::claim(&stripe.caller, hit.tid.into()) {
        stripe.sp.set(sp);
        // SAFETY: as in `get`.
        unsafe { place(stripe).write_volatile(*call) };
        return true;
    }
    maps::add(&stripe.spilled, 1);
    SPILLED.insert(key(hit, sp), call, 0).is_ok()
}
