//! The blocks that are worth a closer look.

use super::state::Books;
use crate::{
    aim::{Example, Sampler},
    model::{Nanos, SiteIndex},
};

/// Blocks from this first share of the time may be from warming up, and from that last share may
/// not last.
const ENDS: (f64, f64) = (0.2, 0.1);

impl Books {
    /// A few lasting blocks of each site. `unbroken` says that the ledger has seen every free.
    pub fn examples(&self, now: Nanos, unbroken: bool) -> Vec<Example> {
        let births = (ENDS.0 * now as f64) as Nanos..((1.0 - ENDS.1) * now as f64) as Nanos;
        let blocks = self.blocks.iter().map(|(at, it)| (at, it.size, it.born, it.site));
        let blocks = blocks.take(if unbroken || !self.marks.is_hunting() { usize::MAX } else { 0 });
        let marked = self.marks.sighted().filter(|_| !unbroken);
        let mut sampler = Sampler::default();
        for (address, size, born, site) in blocks.chain(marked).filter(|it| births.contains(&it.2))
        {
            sampler.offer(address, size, born, site);
        }
        sampler.finish()
    }

    /// The site and size of the block that starts at an address.
    pub fn block_at(&self, address: u64) -> Option<(SiteIndex, u64)> {
        self.marks.get(address).or_else(|| self.blocks.get(address).map(|it| (it.site, it.size)))
    }

    /// The addresses that the next census is to tell of, ascending, with their blocks' births.
    pub fn watched(&self) -> Vec<(u64, Nanos)> {
        let mut all = self.marks.list(false);
        all.extend(self.kin.examples.iter().map(|it| (it.address, it.born)));
        all.sort_by_key(|&(address, _)| address);
        all.dedup_by_key(|&mut (address, _)| address);
        all
    }
}
