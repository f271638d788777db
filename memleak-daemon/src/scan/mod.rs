//! Finds who holds the live blocks, by reading the target's memory.

mod heap;

pub use heap::{Block, Heap};

use crate::model::Process;

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Findings {}

impl Findings {
    /// Adds the findings to a process whose sites are in `SiteIndex` order and have their verdicts.
    pub fn annotate(&self, _process: &mut Process) {}
}
