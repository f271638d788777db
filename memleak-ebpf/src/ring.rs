//! Sending events, and accounting for those that can't be sent.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use memleak_common::{Event, FILTER_STEP, Global, Loss, Tag, missed_bit};

use crate::{
    call::Hit,
    maps::{self, EVENTS, MISSED},
};

/// How full the ring is, in sixteenths.
#[inline(always)]
pub fn fullness(global: &Global) -> u64 {
    (EVENTS.query(BPF_RB_AVAIL_DATA.into()) * 16).checked_div(global.ring_bytes.get()).unwrap_or(0)
}

/// A wake-up costs the target an interrupt, so the reader mostly wakes by its own timer.
#[inline(always)]
pub fn wakeup(global: &Global, needed: bool) -> u64 {
    if needed && global.reader_asleep.get() != 0 {
        global.reader_asleep.set(0);
        BPF_RB_FORCE_WAKEUP.into()
    } else {
        BPF_RB_NO_WAKEUP.into()
    }
}

/// Sends an event that the reader should see at once.
#[inline(always)]
pub fn announce(global: &Global, event: &Event) {
    let _ = EVENTS.output::<Event>(event, wakeup(global, true));
}

/// Sends an event that takes memory away. If it can't, the address is marked, so that the
/// ledger forgets the block instead of calling it leaked.
#[inline(never)]
pub fn release(hit: &Hit, tag: Tag, address: u64, size: u64) {
    let flags = wakeup(hit.global, fullness(hit.global) > 0);
    if EVENTS.output::<Event>(hit.event(tag, address, size), flags).is_ok() {
        return;
    }
    hit.lose(Loss::Free);
    let (index, mask) = missed_bit(hit.cookie.slot(), address);
    if let Some(word) = MISSED.get(index) {
        maps::set_bits(word, mask);
        maps::add(&hit.global.missed_frees, 1);
    }
}

/// Gives back the block of a `realloc` that failed.
#[inline(never)]
pub fn restore(hit: &Hit, address: u64) {
    hit.count_in_filter(address, FILTER_STEP);
    let event = hit.event(Tag::Restore, address, 0);
    if EVENTS.output::<Event>(event, BPF_RB_NO_WAKEUP.into()).is_err() {
        hit.count_in_filter(address, u64::MAX);
        hit.lose(Loss::Allocation);
    }
}
