//! Follows the sampled blocks from one census to the next.

use rustc_hash::FxHashMap;

use super::track::SETTLED;
use crate::{
    heap::{
        census::Count,
        sample::{Sampled, rank},
    },
    model::Nanos,
};

/// Blocks that a denser sample brings in look new. So a type's sample is kept as thin as it has
/// been, until it could be this many doublings denser.
const THINNER: u32 = 3;

/// A block is the same while its address, its type and its fingerprint are.
#[derive(Clone, Copy)]
pub(super) struct Life {
    identity: u32,
    /// How many censuses have found it, up to `SETTLED`.
    sightings: u8,
    /// The time of the first of them.
    pub born: Nanos,
}

impl Life {
    pub fn is_settled(self) -> bool {
        self.sightings >= SETTLED
    }
}

/// It holds no more blocks than the samples of two censuses.
#[derive(Default)]
pub struct Ages {
    /// By address, as of the last census and of the one that is being entered.
    before: FxHashMap<u64, Life>,
    now: FxHashMap<u64, Life>,
    /// The level of each type's sample, where that is above zero.
    levels: FxHashMap<u64, u32>,
}

impl Ages {
    /// The lives of a type's sampled blocks, in a census taken `at` that time.
    pub(super) fn follow<'a>(&mut self, count: &'a Count, at: Nanos) -> Vec<(&'a Sampled, Life)> {
        let least = count.sample.level;
        let level = self.levels.get(&count.id).copied();
        let level = level.filter(|level| (least..least + THINNER).contains(level)).unwrap_or(least);
        if level > 0 {
            self.levels.insert(count.id, level);
        } else {
            self.levels.remove(&count.id);
        }
        let follow = |block: &'a Sampled| {
            let identity = block.fingerprint ^ count.id as u32;
            let life = match self.before.get(&block.address) {
                Some(&life) if life.identity == identity => {
                    Life { sightings: SETTLED.min(life.sightings + 1), ..life }
                }
                _ => Life { identity, sightings: 1, born: at },
            };
            self.now.insert(block.address, life);
            (block, life)
        };
        count
            .sample
            .blocks
            .iter()
            .filter(|block| rank(block.address) >= level)
            .map(follow)
            .collect()
    }

    /// Forgets the blocks that the census did not find, and the types that are not `known`.
    pub(super) fn close(&mut self, known: impl Fn(u64) -> bool) {
        self.before = std::mem::take(&mut self.now);
        self.levels.retain(|&id, _| known(id));
    }
}
