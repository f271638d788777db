//! Holds the ledger under its ceiling.

use std::sync::atomic::Ordering::Relaxed;

use crate::{
    ledger::Block,
    session::{Sampling, Session},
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
    let ceiling = (BLOCK_CEILING / session.core.sessions.load(Relaxed).max(1)).max(LEAST_BLOCKS);
    let books = &mut *session.books();
    let mut interval = session.state().meter.sample_interval();
    if books.blocks.count() < ceiling / 8 && interval > least {
        interval = if interval / 2 > least.max(16) { interval / 2 } else { least };
    }
    while books.blocks.count() > ceiling && interval < LONGEST_SAMPLE_INTERVAL {
        let bytes: f64 = books.blocks.iter().map(|(_, block)| block.amount().bytes).sum();
        let mean = (bytes / books.blocks.count() as f64) as u64;
        // Large blocks raise the mean and are kept anyway, so it only caps the first guess.
        interval = (2 * interval).max(mean.clamp(16, 64)).min(LONGEST_SAMPLE_INTERVAL);
        let floor = |block: &Block| interval as f32 / block.size.max(1) as f32;
        books.blocks.thin(floor, &mut fastrand::Rng::new(), &mut books.accounts);
    }
    session.target().sample_interval.set(interval);
    session.state().meter.sample_every(interval);
}
