//! The history of a traced process's resident memory.

use std::{path::Path, time::Duration};

use super::{read_categories, read_limit, read_resident, reconcile};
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
    limit: Option<Limit>,
    smaps_reads: Pace,
    limit_due: Nanos,
}

impl Default for Watch {
    fn default() -> Self {
        let smaps_reads = Pace::new(SMAPS_RESPITE, Duration::ZERO);
        Self { totals: Vec::new(), categories: Vec::new(), limit: None, smaps_reads, limit_due: 0 }
    }
}

impl Watch {
    /// Takes the totals, and reads the rest: on attaching, at each interval, and (`last`) at the end if it
    /// still lives. `task` is its procfs folder, or a live thread's if the main one has exited.
    pub fn sample(&mut self, task: &Path, now: Nanos, last: bool, resident: Resident) {
        let seconds = now as f64 / 1e9;
        push(&mut self.totals, ResidentPoint { seconds, resident }, MOST_TOTALS, |point| {
            point.seconds
        });
        if last || now >= self.limit_due {
            self.limit = read_limit(task).or(self.limit.take());
            self.limit_due = now + 1_000_000_000;
        }
        if last || self.smaps_reads.is_due() {
            let read = self.smaps_reads.run(|| read_categories(task).ok());
            // One that ended meanwhile has shown only some of its mappings.
            if let (Some(categories), Ok(Some(_))) = (read, read_resident(task)) {
                let point = CategoryPoint { seconds, categories };
                push(&mut self.categories, point, MOST_CATEGORIES, |point| point.seconds);
            }
        }
    }

    /// The bytes that are left under its limit.
    pub fn room(&self) -> Option<u64> {
        self.limit.as_ref().map(Limit::free_bytes)
    }

    /// Adds the history to a process that has its sites.
    pub fn annotate(&self, process: &mut Process) {
        let memory = &mut process.memory;
        memory.resident_series.clone_from(&self.totals);
        memory.category_series.clone_from(&self.categories);
        memory.memory_limit.clone_from(&self.limit);
        let slope = recent_slope(&self.totals);
        memory.resident_growth_bytes_per_second = slope.map(|slope| slope.rate);
        let rising = slope.filter(Slope::is_rising).zip(self.limit.as_ref());
        memory.time_to_limit_seconds =
            rising.and_then(|(slope, limit)| limit.seconds_left(slope.rate));
        reconcile::explain(process);
    }
}

/// Over the later half of the history, so that warming up does not count; or all of a short one.
fn recent_slope(totals: &[ResidentPoint]) -> Option<Slope> {
    let point = |point: &ResidentPoint| (point.seconds, point.resident.held_bytes() as f64);
    let first = (totals.len() / 2).min(totals.len().saturating_sub(8));
    Slope::of(&totals[first..].iter().map(point).collect::<Vec<_>>())
}

/// Appends a point. Past `most`, the one whose neighbours are closest goes, and never an end.
fn push<T>(series: &mut Vec<T>, point: T, most: usize, time: fn(&T) -> f64) {
    series.push(point);
    if series.len() > most {
        let gaps = series.windows(3).map(|near| time(&near[2]) - time(&near[0])).enumerate();
        let index = gaps.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
        series.remove(index + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_series_keeps_its_ends_and_stays_even() {
        let mut series = Vec::new();
        (0..10_000).for_each(|time| push(&mut series, f64::from(time), 20, |&time| time));
        assert_eq!((series.len(), series[0], series[19]), (20, 0.0, 9999.0));
        assert!(series.windows(2).all(|pair| pair[1] - pair[0] < 1200.0), "{series:?}");
    }
}
