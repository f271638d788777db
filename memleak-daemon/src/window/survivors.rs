//! Follows the blocks that outlive a window, by a fingerprint of their first bytes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::deaths::{Deaths, Register};
use crate::{
    ledger::{Block, Blocks, Observer},
    model::{Nanos, SECOND, SiteIndex},
};

pub const PRINT_BYTES: u64 = 64;
/// A block that has been seen intact at this age is no temporary that a window's edge cut off.
pub(super) const SETTLED: Nanos = SECOND;
/// The most survivors that are followed, roughly.
const MAX_SURVIVORS: usize = 32_768;
const MAX_VACATED: usize = 65_536;

#[derive(Clone, Copy)]
pub(super) struct Survivor {
    pub born: Nanos,
    pub print: u64,
    /// When it was last seen intact.
    pub checked: Nanos,
    /// It took the place of a block from before its window.
    pub replacement: bool,
}

#[derive(Default)]
pub struct Survivors {
    pub(super) followed: FxHashMap<u64, Survivor>,
    pub(super) deaths: FxHashMap<SiteIndex, Register>,
    /// In this window: addresses freed by older blocks, and those of them that were taken again.
    vacated: FxHashSet<u64>,
    replacements: FxHashSet<u64>,
    /// Sites and prints of survivors that looked intact but were seen to die, and how many more
    /// of the same look are to be presumed dead.
    presumed: FxHashMap<(SiteIndex, u64), f64>,
}

impl Survivors {
    /// A free was seen in a window of this `weight`. `block` is the ledger's, if it had one there.
    pub fn saw_free(&mut self, address: u64, block: Option<Block>, now: Nanos, weight: f64) {
        match block {
            _ if self.followed.is_empty() => {}
            Some(block) => self.saw_death(address, &block, now, weight),
            None => self.vacate(address),
        }
    }

    /// The same for an allocation, and the block that it `replaced`.
    pub fn saw_allocation(
        &mut self,
        address: u64,
        replaced: Option<Block>,
        now: Nanos,
        weight: f64,
    ) {
        if !self.followed.is_empty() {
            replaced.inspect(|block| self.saw_death(address, block, now, weight));
            self.replacements.extend(self.vacated.get(&address));
        }
    }

    fn vacate(&mut self, address: u64) {
        if self.vacated.len() < MAX_VACATED {
            self.vacated.insert(address);
        }
    }

    fn saw_death(&mut self, address: u64, block: &Block, now: Nanos, weight: f64) {
        let Some(survivor) = self.followed.remove(&address).filter(|s| s.born == block.born) else {
            return;
        };
        self.vacate(address);
        if survivor.checked >= survivor.born + SETTLED {
            self.count_death(block, now, weight);
            // For each death in a window there are as many in the gaps as its weight says, and
            // where the next block looks the same, no fingerprint shows them.
            *self.presumed.entry((block.site, survivor.print)).or_default() += weight - 1.0;
        }
    }

    /// `weight` is zero for a death that only a fingerprint showed.
    fn count_death(&mut self, block: &Block, now: Nanos, weight: f64) {
        let (bytes, age) = (block.amount().bytes, now.saturating_sub(block.born) as f64);
        let (byte_ages, implied_bytes) = (bytes * age, bytes * weight);
        let death = Deaths { first_born: block.born, count: 1, bytes, byte_ages, implied_bytes };
        self.deaths.entry(block.site).or_default().add(now, death);
    }

    /// The blocks to read: when a window has just closed, those that have no print yet, and
    /// otherwise those whose check is due. Checks grow rarer with age.
    pub fn due(&self, blocks: &Blocks, now: Nanos, just_closed: bool) -> Vec<(u64, Block)> {
        if just_closed {
            let is_new = |&(address, block): &(u64, &Block)| {
                self.followed.get(&address).is_none_or(|s| s.born != block.born)
            };
            return blocks
                .iter()
                .filter(is_new)
                .map(|(address, &block)| (address, block))
                .collect();
        }
        let is_due = |s: &Survivor| {
            now.saturating_sub(s.checked) >= (SECOND / 5).max(now.saturating_sub(s.born) / 8)
        };
        let due = self.followed.iter().filter(|(_, survivor)| is_due(survivor));
        due.filter_map(|(&address, _)| Some((address, *blocks.get(address)?))).collect()
    }

    /// Takes the address, birth and print of what [`Self::due`] listed; `None` for memory that is gone.
    pub fn check(
        &mut self,
        read: impl IntoIterator<Item = (u64, Nanos, Option<u64>)>,
        now: Nanos,
        blocks: &mut Blocks,
        observer: &mut impl Observer,
    ) {
        for (address, born, print) in read {
            if blocks.get(address).is_none_or(|live| live.born != born) {
                continue;
            }
            match (self.followed.get_mut(&address).filter(|s| s.born == born), print) {
                (None, Some(print)) => {
                    let replacement = self.replacements.contains(&address);
                    self.followed
                        .insert(address, Survivor { born, print, checked: now, replacement });
                }
                (Some(survivor), Some(print)) if survivor.print == print => survivor.checked = now,
                _ => self.bury(address, now, blocks, observer),
            }
        }
        self.bury_lookalikes(now, blocks, observer);
        self.followed
            .retain(|&address, s| blocks.get(address).is_some_and(|block| block.born == s.born));
    }

    /// Forgets what was noted within a window.
    pub fn end_window(&mut self) {
        self.vacated.clear();
        self.replacements.clear();
    }

    fn bury(
        &mut self,
        address: u64,
        now: Nanos,
        blocks: &mut Blocks,
        observer: &mut impl Observer,
    ) {
        let settled = self.followed.remove(&address).is_some_and(|s| s.checked >= s.born + SETTLED);
        if let Some(block) = blocks.free(address, observer).filter(|_| settled) {
            self.count_death(&block, now, 0.0);
        }
    }

    fn bury_lookalikes(&mut self, now: Nanos, blocks: &mut Blocks, observer: &mut impl Observer) {
        let mut presumed = std::mem::take(&mut self.presumed);
        if presumed.is_empty() {
            return;
        }
        let key = |(&address, s): (&u64, &Survivor)| {
            Some((s.born, address, (blocks.get(address)?.site, s.print)))
        };
        let mut alike: Vec<_> = self
            .followed
            .iter()
            .filter_map(key)
            .filter(|(.., look)| presumed.contains_key(look))
            .collect();
        alike.sort_unstable();
        for (_, address, look) in alike {
            if let Some(left) = presumed.get_mut(&look).filter(|left| **left >= 0.5) {
                *left -= 1.0;
                self.bury(address, now, blocks, observer);
            }
        }
    }
}

/// Thins the ledger to what can be followed, taking from the sites that have the most blocks.
pub fn thin(blocks: &mut Blocks, random: &mut fastrand::Rng, observer: &mut impl Observer) {
    if blocks.count() <= MAX_SURVIVORS {
        return;
    }
    let mut sites = FxHashMap::<SiteIndex, (usize, f64)>::default();
    for (_, block) in blocks.iter() {
        let (count, bytes) = sites.entry(block.site).or_default();
        (*count, *bytes) = (*count + 1, *bytes + block.amount().bytes.max(1.0));
    }
    let kept = |share: usize| sites.values().map(|&(count, _)| count.min(share)).sum::<usize>();
    let shares =
        std::iter::successors(Some(MAX_SURVIVORS), |share| (*share > 1).then_some(share * 3 / 4));
    let share = shares.into_iter().find(|&share| kept(share) <= MAX_SURVIVORS * 3 / 4).unwrap_or(1);
    let floor = |block: &Block| match sites[&block.site] {
        (count, _) if count <= share => 0.0,
        (_, bytes) => (bytes / share as f64 / block.size.max(1) as f64) as f32,
    };
    blocks.thin(floor, random, observer);
}
