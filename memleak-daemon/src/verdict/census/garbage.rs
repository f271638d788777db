//! Tells objects that only wait for their runtime's collector from those that pile up.

use super::read::FEWEST_BLOCKS;
use crate::{
    model::{heap::Type, scan::RootKind},
    verdict::reading::{Reading, Sign},
};

/// Beside garbage, a holder's gain shows once it comes to this share of that.
const SHOWS: f64 = 0.25;
/// More bytes than this may be more than the collector will ever free, and go by their trend.
const MOST: f64 = (64 << 20) as f64;

/// Whether dead objects have what the type has gained, as of the last look at its holders.
pub fn is_garbage(kind: &Type) -> bool {
    let (dead, others): (Vec<_>, Vec<_>) =
        kind.holders().iter().partition(|holder| holder.root_kind == RootKind::Garbage);
    let waiting: f64 = dead.iter().map(|holder| holder.bytes as f64).sum();
    let gained: f64 = others.iter().map(|holder| holder.gain()).sum();
    let least = (FEWEST_BLOCKS.0 * kind.smallest_block_bytes as f64).min(FEWEST_BLOCKS.1);
    waiting > least && waiting < MOST && gained < SHOWS * waiting
}

pub fn garbage() -> Reading {
    Reading::new(Sign::Rests, "what it gains is in dead objects that wait for the collector")
}
