//! The history of a traced process's resident memory.

use std::{path::Path, time::Duration};

use super::{
    outlook::{Outlook, recent_slope, thin_in},
    read_categories, read_limit, read_resident, reconcile,
};
use crate::{
    model::{
        Nanos, Process,
        memory::{CategoryPoint, Limit, Resident, ResidentPoint},
    },
    pace::Pace,
    trend::Slope,
};

const MOST_TOTALS: usize = 64;
const MOST_CATEGORIES: usize = 16;
/// Reading `smaps` can stall the process, so the next read waits this many times as long as one took.
const SMAPS_RESPITE: u32 = 2000;

#[derive(Clone)]
pub struct Watch {
    totals: Vec<ResidentPoint>,
    categories: Vec<CategoryPoint>,
    outlook: Outlook,
    smaps_reads: Pace,
    limit_due: Nanos,
}

impl Default for Watch {
    fn default() -> Self {
        let smaps_reads = Pace::new(SMAPS_RESPITE, Duration::ZERO);
        Self {
            totals: Vec::new(),
            categories: Vec::new(),
            outlook: Outlook::default(),
            smaps_reads,
            limit_due: 0,
        }
    }
}

impl Watch {
    /// Takes the totals, and reads the rest: on attaching, at each interval, and (`last`) at the end if it
    /// still lives. `task` is its procfs folder, or a live thread's if the main one has exited.
    pub fn sample(&mut self, task: &Path, now: Nanos, last: bool, resident: Resident) {
        let seconds = now as f64 / 1e9;
        thin_in(&mut self.totals, ResidentPoint { seconds, resident }, MOST_TOTALS, |point| {
            point.seconds
        });
        if last || now >= self.limit_due {
            read_limit(task).into_iter().for_each(|limit| self.outlook.note(seconds, limit));
            self.limit_due = now + 1_000_000_000;
        }
        if last || self.smaps_reads.is_due() {
            let read = self.smaps_reads.run(|| read_categories(task).ok());
            // One that ended meanwhile has shown only some of its mappings.
            if let (Some(categories), Ok(Some(_))) = (read, read_resident(task)) {
                let point = CategoryPoint { seconds, categories };
                thin_in(&mut self.categories, point, MOST_CATEGORIES, |point| point.seconds);
            }
        }
    }

    /// The bytes that are left under its limit.
    pub fn room(&self) -> Option<u64> {
        self.outlook.limit.as_ref().map(Limit::free_bytes)
    }

    /// Whether it held most of the memory under its limit, when it was last seen.
    pub fn held_most(&self) -> bool {
        let both = self.totals.last().zip(self.outlook.limit.as_ref());
        both.is_some_and(|(last, limit)| last.resident.held_bytes() > limit.used_bytes / 2)
    }

    /// Adds the history to a process that has its sites.
    pub fn annotate(&self, process: &mut Process) {
        let memory = &mut process.memory;
        memory.resident_series.clone_from(&self.totals);
        memory.category_series.clone_from(&self.categories);
        memory.memory_limit.clone_from(&self.outlook.limit);
        let point = |it: &ResidentPoint| (it.seconds, it.resident.held_bytes() as f64);
        let slope = recent_slope(&Vec::from_iter(self.totals.iter().map(point)));
        memory.resident_growth_bytes_per_second = slope.map(|slope| slope.rate);
        let rising = slope.filter(Slope::is_rising);
        memory.time_to_limit_seconds = rising.and_then(|it| self.outlook.seconds_left(it.rate));
        reconcile::explain(process);
    }
}
