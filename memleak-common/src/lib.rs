//! What the kernel programs and the daemon share: layouts, indices and one step of unwinding.
//!
//! Every struct here is `repr(C)` and free of padding, and any bit pattern is a valid value.
#![no_std]

mod cookie;
mod event;
mod interpreter;
mod rule;
mod rule_set;
mod sample;
mod tables;
mod way;

pub use cookie::{Cookie, Op, RELAYED_COOKIE};
pub use event::{Allocation, Event, Glimpse, MAX_DEPTH, PAGE_SIZE, SIEVED, StackPage, Tag};
pub use interpreter::{
    Field, Interpreted, MAX_CLASSES, MAX_INTERPRETED, MAX_THREADS, NO_FIELD, Offspring,
};
pub use rule::{NOTE, NOTE_MASK, Registers, Rule, RuleKind, WalkEnd};
pub use rule_set::RuleSet;
pub use sample::{is_sampled, sample_weight};
pub use tables::{
    Cost, FILTER_CELLS, FILTER_STEP, Global, Group, HIT_COUNTERS, Loss, MAX_TARGETS, MISSED_WORDS,
    OWN_NAMESPACE, STRIPES, Sampler, Stripe, Target, Word, filter_cell, missed_bit,
};
pub use way::Way;

/// Whether the processes that are probed run on arm64, and not on x86-64.
pub const IS_AARCH64: bool = cfg!(any(target_arch = "aarch64", feature = "aarch64"));

/// Declares a `repr(u8)` enum that crosses the kernel boundary as a number.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($(#[$each:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$each])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            #[inline(always)]
            pub fn from_number(number: u8) -> Option<Self> {
                $(if number == Self::$variant as u8 { return Some(Self::$variant); })+
                None
            }
        }
    };
}
use numbered;

/// Spreads a key over the high bits of the result.
#[inline(always)]
pub const fn mix(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
