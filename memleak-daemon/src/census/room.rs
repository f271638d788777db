//! How much memory a census may take to follow references.

use crate::{heap::Wanted, memory::spare_bytes};

/// This many bytes, and that part of what is spare, since no one has asked for holders.
const MOST_TO_HOLD: (u64, u64) = (4 << 30, 3);

/// All that a report shows.
pub fn for_report() -> Wanted {
    Wanted { referrers: true, blocks: false, holders: Some(room_for_holders()) }
}

pub fn room_for_holders() -> u64 {
    MOST_TO_HOLD.0.min(spare_bytes() / MOST_TO_HOLD.1)
}
