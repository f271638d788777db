//! What is known of each of a service's processes.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    aim::Hunt,
    model::{Process, Site, SiteIndex},
};

/// A worker that is younger than this many seconds may only be warming up. Where workers are replaced,
/// its own verdicts don't count.
pub const MATURE: f64 = 20.0;

/// What aimed probes have found in one process, whether or not that was enough to name a line.
#[derive(Clone, Default)]
pub struct Trail {
    pub hunt: Hunt,
    /// Those that the hunt mentions.
    pub sites: BTreeMap<SiteIndex, Site>,
}

#[derive(Clone)]
pub struct Life {
    pub report: Arc<Process>,
    pub trail: Option<Arc<Trail>>,
    /// The process's, in seconds, as of the report.
    pub age: f64,
}

/// Processes that do the same work.
#[derive(Default)]
pub struct Role {
    /// Of those that have been watched, the latest last.
    pub lives: Vec<Life>,
    /// How many run at a time.
    pub processes: u64,
    /// The usual age at which they exit, if any has.
    pub lifespan: Option<f64>,
    /// The one that forked them. They share what it then had.
    pub parent: Option<Arc<Process>>,
}

impl Life {
    pub fn has_exited(&self) -> bool {
        self.report.has_exited()
    }
}

impl Role {
    pub(super) fn trusts(&self, life: &Life) -> bool {
        self.lifespan.is_none() || life.age >= MATURE
    }
}
