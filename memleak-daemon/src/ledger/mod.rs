//! Live blocks and mapped ranges, and their totals by site. Pure: no I/O and no clock.

mod blocks;
mod ranges;
mod totals;

pub use blocks::{Block, Blocks};
pub use ranges::{Piece, Ranges};
pub use totals::{SiteTotals, Totals};

use crate::model::{Amount, Nanos, SiteIndex};

/// Told of every change in what is live.
pub trait Observer {
    fn allocated(&mut self, site: SiteIndex, at: Nanos, amount: Amount);

    /// A negative amount takes back an earlier `freed`, or raises a block's weight.
    fn freed(&mut self, site: SiteIndex, born: Nanos, amount: Amount);

    /// A block at this address is no longer in the ledger.
    fn released(&mut self, _address: u64) {}

    /// A change in the address space that a site holds with no access.
    fn reserved(&mut self, site: SiteIndex, bytes: i64);
}

/// The most threads remembered as being inside `realloc` or `mremap`.
const MAX_IN_FLIGHT: usize = 4096;

#[cfg(test)]
mod tests;
