//! The table of unwind rules, which the daemon writes and the kernel programs read.

use crate::{Rule, Word, mix};

/// One cache line of the rule table: four rules.
///
/// A way stores `key ^ rule` beside the rule, so a read that races with a write finds no match.
#[repr(C)]
pub struct RuleSet([[Word; 2]; 4]);

impl RuleSet {
    pub const COUNT: u32 = 1 << 16;

    /// Flipped in the code epoch of samples of processor time, whose walks go through the allocator.
    pub const SAMPLED: u64 = 1 << 47;

    /// The key for a return address. A new code epoch orphans all of a target's rules.
    #[inline(always)]
    pub fn key(code_epoch: u64, pc: u64) -> u64 {
        mix(pc) ^ mix(code_epoch).rotate_left(29)
    }

    #[inline(always)]
    pub fn index(key: u64) -> u32 {
        (key >> 48) as u32
    }

    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<Rule> {
        self.0.iter().find_map(|[check, rule]| {
            let rule = rule.get();
            (check.get() ^ rule == key).then_some(Rule(rule))
        })
    }

    /// Adds a rule, and evicts the oldest.
    pub fn insert(&self, key: u64, rule: Rule) {
        if self.find(key) == Some(rule) {
            return;
        }
        let mut carried = [key ^ rule.0, rule.0];
        for way in &self.0 {
            let held = [way[0].get(), way[1].get()];
            way[0].set(carried[0]);
            way[1].set(carried[1]);
            carried = held;
        }
    }
}

const _: () = assert!(size_of::<RuleSet>() == 64);
