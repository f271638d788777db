//! Holds the ledger under its ceiling.

use crate::{
    books::Entry,
    session::{handle::Session, options::Sampling},
};

/// The live blocks of all sessions together, past which sampling thins them.
const BLOCK_CEILING: usize = 1 << 20;
const LEAST_BLOCKS: usize = 1 << 12;
const LONGEST_SAMPLE_INTERVAL: u64 = 1 << 31;

/// Samples more sparsely as live blocks multiply, and more densely again as they go.
pub(super) fn hold(session: &Session) {
    let least = match session.options().sampling {
        Sampling::Exact => return,
        Sampling::Adaptive => 0,
        Sampling::Fixed(interval) => interval,
    };
    let ceiling = (BLOCK_CEILING / session.seat.core.sessions().max(1)).max(LEAST_BLOCKS);
    let mut desk = session.desk();
    let mut interval = session.status.lock().meter.sample_interval();
    if desk.books().blocks().count() < ceiling / 8 && interval > least {
        interval = if interval / 2 > least.max(16) { interval / 2 } else { least };
    }
    while desk.books().blocks().count() > ceiling && interval < LONGEST_SAMPLE_INTERVAL {
        let bytes: f64 = desk.books().blocks().iter().map(|(_, block)| block.amount().bytes).sum();
        let mean = (bytes / desk.books().blocks().count() as f64) as u64;
        // Large blocks raise the mean and are kept anyway, so it only caps the first guess.
        interval = (2 * interval).max(mean.clamp(16, 64)).min(LONGEST_SAMPLE_INTERVAL);
        desk.enter(&Entry::Thinned(interval));
    }
    session.seat.target().sample_interval.set(interval);
    session.status.lock().meter.sample_every(interval);
}
