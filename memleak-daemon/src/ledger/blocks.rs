//! The live heap blocks, by address.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{MAX_IN_FLIGHT, Observer};
use crate::model::{Amount, Nanos, SiteIndex};

/// One table would stall the reader, and double its memory, each time it grew.
const SHARDS: usize = 64;
/// Freed blocks kept in a shard, besides a quarter of its live ones.
const FREED_PER_SHARD: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub size: u64,
    pub born: Nanos,
    pub site: SiteIndex,
    /// How many blocks this one stands for.
    pub weight: f32,
}

impl Block {
    pub fn amount(&self) -> Amount {
        Amount::block(self.size, self.weight.into())
    }

    fn is_live(&self) -> bool {
        self.weight > 0.0
    }
}

/// A freed block stays for a while with no weight: its address will likely be used again, and a
/// scan needs to know that the pointers in it are stale.
#[derive(Default)]
struct Shard {
    blocks: FxHashMap<u64, Block>,
    live: usize,
}

pub struct Blocks {
    shards: [Shard; SHARDS],
    live: usize,
    /// The block that each thread last passed to `realloc`.
    resized: FxHashMap<u32, (u64, Block)>,
}

impl Default for Blocks {
    fn default() -> Self {
        Self {
            shards: std::array::from_fn(|_| Shard::default()),
            live: 0,
            resized: FxHashMap::default(),
        }
    }
}

/// Neighbours share a shard, for the cache's sake. The last shard gets twice the share of the
/// first, because equal ones would all grow at once.
fn shard_of(address: u64) -> usize {
    const ONE: u64 = 1 << 16;
    // Multiples of the golden ratio spread evenly from 0 to 1, and x(4 - x)/3 bends them.
    let x = (address >> 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
    (SHARDS as u64 * x * (4 * ONE - x) / (3 * ONE * ONE)) as usize
}

impl Blocks {
    pub fn count(&self) -> usize {
        self.live
    }

    pub fn get(&self, address: u64) -> Option<&Block> {
        self.shards[shard_of(address)].blocks.get(&address).filter(|block| block.is_live())
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Block)> {
        self.all().filter(|(_, block)| block.is_live())
    }

    /// Recently freed blocks.
    pub fn freed(&self) -> impl Iterator<Item = Range<u64>> {
        let freed = self.all().filter(|(_, block)| !block.is_live());
        freed.map(|(address, block)| address..address.saturating_add(block.size))
    }

    fn all(&self) -> impl Iterator<Item = (u64, &Block)> {
        self.shards.iter().flat_map(|shard| &shard.blocks).map(|(&address, block)| (address, block))
    }

    /// Returns the block that was at that address, whose free must have been missed.
    pub fn allocate(
        &mut self,
        address: u64,
        block: Block,
        observer: &mut impl Observer,
    ) -> Option<Block> {
        observer.allocated(block.site, block.born, block.amount());
        self.put(address, block, observer)
    }

    fn put(&mut self, address: u64, block: Block, observer: &mut impl Observer) -> Option<Block> {
        let shard = &mut self.shards[shard_of(address)];
        let replaced = shard.blocks.insert(address, block).filter(Block::is_live);
        if let Some(old) = &replaced {
            end(address, old, observer);
        } else {
            shard.live += 1;
            self.live += 1;
        }
        replaced
    }

    pub fn free(&mut self, address: u64, observer: &mut impl Observer) -> Option<Block> {
        let shard = &mut self.shards[shard_of(address)];
        let entry = shard.blocks.get_mut(&address).filter(|block| block.is_live())?;
        let block = std::mem::replace(entry, Block { weight: 0.0, ..*entry });
        shard.live -= 1;
        self.live -= 1;
        if shard.blocks.len() - shard.live > FREED_PER_SHARD + shard.live / 4 {
            shard.blocks.retain(|_, block| block.is_live());
            shard.blocks.shrink_to(2 * shard.live + FREED_PER_SHARD);
        }
        end(address, &block, observer);
        Some(block)
    }

    /// Frees a block for `realloc`, in a way that [`Self::restore`] can undo.
    pub fn resize(
        &mut self,
        tid: u32,
        address: u64,
        observer: &mut impl Observer,
    ) -> Option<Block> {
        if self.resized.len() >= MAX_IN_FLIGHT {
            self.resized.clear();
        }
        let block = self.free(address, observer);
        // An unknown block leaves the entry alone: one `realloc` may call another.
        block.inspect(|&block| _ = self.resized.insert(tid, (address, block)))
    }

    /// The thread's `realloc` has returned, or can't fail.
    pub fn end_resize(&mut self, tid: u32) {
        if !self.resized.is_empty() {
            self.resized.remove(&tid);
        }
    }

    /// The blocks that are inside `realloc`, if every allocation is recorded.
    pub fn resizing(&self) -> impl Iterator<Item = (u64, &Block)> {
        let unreplaced = self.resized.values().filter(|(address, _)| self.get(*address).is_none());
        unreplaced.map(|(address, block)| (*address, block))
    }

    /// Gives those back, when the ends of their calls will not be seen.
    pub fn undo_resizes(&mut self, observer: &mut impl Observer) {
        let calls: Vec<_> =
            self.resized.iter().map(|(&tid, &(address, _))| (tid, address)).collect();
        for (tid, address) in calls {
            if self.get(address).is_none() {
                self.restore(tid, address, observer);
            }
        }
    }

    pub fn restore(&mut self, tid: u32, address: u64, observer: &mut impl Observer) {
        match self.resized.remove(&tid).filter(|&(resized, _)| resized == address) {
            Some((_, block)) => {
                observer.freed(block.site, block.born, -block.amount());
                self.put(address, block, observer);
            }
            None => observer.released(address),
        }
    }

    /// Gives each block a new weight. Zero drops it, without taking it for freed memory.
    pub fn reweigh(
        &mut self,
        mut weight: impl FnMut(u64, &Block) -> f32,
        observer: &mut impl Observer,
    ) {
        for shard in &mut self.shards {
            shard.blocks.retain(|&address, block| {
                let new = if block.is_live() { weight(address, block) } else { return false };
                if new == 0.0 {
                    end(address, block, observer);
                } else if new != block.weight {
                    let mut change = block.amount();
                    block.weight = new;
                    change -= block.amount();
                    observer.freed(block.site, block.born, change);
                }
                new != 0.0
            });
            shard.live = shard.blocks.len();
            shard.blocks.shrink_to(2 * shard.live);
        }
        self.live = self.shards.iter().map(|shard| shard.live).sum();
    }

    /// Keeps fewer blocks with no bias: one lighter than its `floor` is raised to it or dropped.
    pub fn thin(
        &mut self,
        floor: impl Fn(&Block) -> f32,
        random: &mut fastrand::Rng,
        observer: &mut impl Observer,
    ) {
        let weight = |_, block: &Block| match floor(block) {
            floor if floor <= block.weight => block.weight,
            floor if random.f32() * floor < block.weight => floor,
            _ => 0.0,
        };
        self.reweigh(weight, observer);
    }
}

fn end(address: u64, block: &Block, observer: &mut impl Observer) {
    observer.freed(block.site, block.born, block.amount());
    observer.released(address);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_growing_heap_fills_the_shards_at_different_times() {
        for start in [0, 0x5555_5555_0000, u64::MAX - (1 << 32)] {
            let mut shares = [0; SHARDS];
            (0..1 << 16).for_each(|stretch| shares[shard_of(start + (stretch << 16))] += 1);
            // A table grows as it passes a power of two, which these do within 4% of each other.
            let together = |&share: &u32| {
                let is_close = |&&other: &&u32| {
                    (f64::from(other) / f64::from(share)).log2().rem_euclid(1.0) < 1.04f64.log2()
                };
                shares.iter().filter(is_close).count()
            };
            assert!(shares.iter().map(together).max() <= Some(SHARDS / 8), "{shares:?}");
        }
    }
}
