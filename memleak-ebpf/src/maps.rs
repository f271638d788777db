//! The maps that the daemon shares, and the atomic operations on their words.

use core::intrinsics::{self, AtomicOrdering};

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
/// Slots by process id, for the tracepoints and the clock.
#[map]
pub static SLOTS: HashMap<u32, u32> = HashMap::with_max_entries(3 * MAX_TARGETS, 0);

#[inline(always)]
pub fn add(word: &Word, amount: u64) {
    // SAFETY: a word is aligned and may be changed through a shared reference.
    unsafe { intrinsics::atomic_xadd::<u64, u64, ADDITION>(word.as_ptr(), amount) };
}

pub use atomics::*;

#[cfg(not(feature = "basic"))]
mod atomics {
    use super::{AtomicOrdering, AtomicOrdering::SeqCst, Word, intrinsics};

    pub const ADDITION: AtomicOrdering = SeqCst;
    pub const CAN_CLAIM: bool = true;

    #[inline(always)]
    pub fn set_bit(word: &Word, mask: u64) {
        // SAFETY: as in `add`.
        unsafe { intrinsics::atomic_or::<u64, u64, { SeqCst }>(word.as_ptr(), mask) };
    }

    /// Sets a word that is zero. Returns whether it was.
    #[inline(always)]
    pub fn claim(word: &Word, value: u64) -> bool {
        // SAFETY: as in `add`.
        let (was, _) = unsafe {
            intrinsics::atomic_cxchg::<u64, { SeqCst }, { SeqCst }>(word.as_ptr(), 0, value)
        };
        was == 0
    }

    /// The same, for a word that no other processor uses.
    #[inline(always)]
    pub fn claim_local(word: &Word) -> bool {
        // SAFETY: as in `add`.
        unsafe { intrinsics::atomic_xchg::<u64, { SeqCst }>(word.as_ptr(), 1) == 0 }
    }

    #[inline(always)]
    pub fn release_local(word: &Word) {
        word.set(0);
    }
}

#[cfg(feature = "basic")]
mod atomics {
    use super::{AtomicOrdering, Word, add};

    /// Any stronger one makes an instruction that fetches too.
    pub const ADDITION: AtomicOrdering = AtomicOrdering::Relaxed;
    pub const CAN_CLAIM: bool = false;

    /// Two processors that add the same bit at once carry it to the next, so it is checked again.
    #[inline(always)]
    pub fn set_bit(word: &Word, mask: u64) {
        for _ in 0..2 {
            if word.get() & mask == 0 {
                add(word, mask);
            }
        }
    }

    #[inline(always)]
    pub fn claim(_: &Word, _: u64) -> bool {
        false
    }

    /// It counts those who want it.
    #[inline(always)]
    pub fn claim_local(word: &Word) -> bool {
        add(word, 1);
        let is_alone = word.get() == 1;
        if !is_alone {
            release_local(word);
        }
        is_alone
    }

    #[inline(always)]
    pub fn release_local(word: &Word) {
        add(word, u64::MAX);
    }
}
