//! Age intervals, growth and verdicts. Pure: time is passed in.

mod group;
mod slope;

use std::time::Duration;

pub use group::conclude;
pub use slope::Slope;

use crate::model::{Amount, Nanos, Process, SiteIndex};

/// What the user can do to the age intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IntervalOp {
    /// Open an interval.
    New,
    /// Drop the oldest.
    Drop,
    /// Erase all.
    Reset,
}

/// Every site's allocations and survivors by age.
#[derive(Clone)]
pub struct History {}

impl History {
    pub fn new(_interval: Duration) -> Self {
        Self {}
    }

    /// On the hot path. `at` may lie shortly before the last tick.
    pub fn allocated(&mut self, _site: SiteIndex, _at: Nanos, _amount: Amount) {}

    /// On the hot path. `born` is the `at` that `amount` was allocated with.
    pub fn freed(&mut self, _site: SiteIndex, _born: Nanos, _amount: Amount) {}

    /// Closes an interval. `lost_events` is the total so far.
    pub fn tick(&mut self, _now: Nanos, _lost_events: u64) {}

    pub fn edit(&mut self, _op: IntervalOp, _now: Nanos) {}

    /// Gives each site its growth, verdict and evidence. Sites must be in `SiteIndex` order.
    pub fn annotate(&self, _process: &mut Process, _now: Nanos) {}
}
