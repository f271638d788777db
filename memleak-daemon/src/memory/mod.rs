//! Where a process keeps its memory, read from procfs and its cgroup.

mod categories;
mod limit;
mod map;
mod smaps;
mod status;

pub use categories::read_categories;
pub use limit::read_limit;
pub use map::read_map;
pub use status::read_resident;

use crate::model::{Nanos, Process};

/// The history of a traced process's resident memory.
pub struct Watch {}

impl Watch {
    pub fn new(_pid: u32) -> Self {
        Self {}
    }

    /// Reads the process's memory: on attaching, at each interval, and (`last`) at the end if it
    /// still lives. `task` is its procfs folder, or a live thread's if the main one has exited.
    pub fn sample(&mut self, _task: &std::path::Path, _now: Nanos, _last: bool) {}

    /// Adds the history to a process whose sites have their verdicts.
    pub fn annotate(&self, _process: &mut Process) {}
}
