//! Sending events, and accounting for those that can't be sent.

use aya_ebpf::{
    bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP},
    helpers::generated::bpf_probe_read_user,
};
use memleak_common::{Cost, Event, FILTER_STEP, Glimpse, Global, Loss, Tag, missed_bit};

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
        maps::set_bit(word, mask);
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

/// Sends the start of the last block that passed the sieve. Nothing depends on any one of these.
#[inline(never)]
pub fn glimpse(hit: &Hit) {
    let block = hit.stripe().sieved.get();
    hit.stripe().sieved.set(0);
    if block == 0 || fullness(hit.global) >= 8 {
        return;
    }
    hit.charge(Cost::Frame, 4);
    let Some(mut entry) = EVENTS.reserve::<Glimpse>(0) else { return };
    let glimpse = entry.as_mut_ptr();
    // SAFETY: the entry has room for a `Glimpse`, and the helper checks the address.
    let error = unsafe {
        (&raw mut (*glimpse).event).write(hit.event(Tag::Glimpse, block, 0));
        let bytes = &raw mut (*glimpse).bytes;
        bpf_probe_read_user(bytes.cast(), size_of_val(&*bytes) as u32, block as *const _)
    };
    if error == 0 {
        entry.submit(BPF_RB_NO_WAKEUP.into());
    } else {
        entry.discard(BPF_RB_NO_WAKEUP.into());
    }
}
