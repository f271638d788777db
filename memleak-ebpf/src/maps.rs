//! The maps that the daemon shares, and the atomic operations on their words.

use core::intrinsics::{AtomicOrdering::SeqCst, atomic_cxchg, atomic_or, atomic_xadd, atomic_xchg};

use aya_ebpf::{
    bindings::BPF_F_MMAPABLE,
    macros::map,
    maps::{Array, HashMap, RingBuf},
};
use memleak_common::{FILTER_CELLS, Global, MAX_TARGETS, MISSED_WORDS, RuleSet, Target, Word};

/// The loader sets its size.
#[map]
pub static EVENTS: RingBuf = RingBuf::with_byte_size(1 << 20, 0);
#[map]
pub static GLOBAL: Array<Global> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static TARGETS: Array<Target> = Array::with_max_entries(MAX_TARGETS, BPF_F_MMAPABLE);
#[map]
pub static RULES: Array<RuleSet> = Array::with_max_entries(RuleSet::COUNT, BPF_F_MMAPABLE);
#[map]
pub static FILTER: Array<Word> = Array::with_max_entries(FILTER_CELLS, BPF_F_MMAPABLE);
#[map]
pub static MISSED: Array<Word> = Array::with_max_entries(MISSED_WORDS, BPF_F_MMAPABLE);
/// Slots by process id, for the tracepoints.
#[map]
pub static SLOTS: HashMap<u32, u32> = HashMap::with_max_entries(2 * MAX_TARGETS, 0);

#[inline(always)]
pub fn add(word: &Word, amount: u64) {
    // SAFETY: a word is aligned and may be changed through a shared reference.
    unsafe { atomic_xadd::<u64, u64, { SeqCst }>(word.as_ptr(), amount) };
}

#[inline(always)]
pub fn set_bits(word: &Word, mask: u64) {
    // SAFETY: as in `add`.
    unsafe { atomic_or::<u64, u64, { SeqCst }>(word.as_ptr(), mask) };
}

#[inline(always)]
pub fn swap(word: &Word, value: u64) -> u64 {
    // SAFETY: as in `add`.
    unsafe { atomic_xchg::<u64, { SeqCst }>(word.as_ptr(), value) }
}

/// Sets a word that is zero. Returns whether it was.
#[inline(always)]
pub fn claim(word: &Word, value: u64) -> bool {
    // SAFETY: as in `add`.
    unsafe { atomic_cxchg::<u64, { SeqCst }, { SeqCst }>(word.as_ptr(), 0, value) }.0 == 0
}
