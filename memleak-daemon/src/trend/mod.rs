//! Age intervals, growth and verdicts. Pure: time is passed in.

mod climb;
mod group;
mod judge;
mod pool;
mod record;
mod slope;
#[cfg(test)]
mod tests;
mod timeline;
mod witness;

use std::time::Duration;

pub use group::conclude;
use judge::Judge;
use record::{Evidence, Record};
pub use slope::Slope;
use timeline::{Interval, Timeline, seconds};

use crate::model::{Amount, Nanos, Process, SiteIndex, trend::SiteTrend};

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
pub struct History {
    interval: Duration,
    timeline: Timeline,
    /// By `SiteIndex`.
    records: Vec<Record>,
    /// The total as of the last tick.
    lost_events: u64,
}

impl History {
    /// `interval` stands in for the length of a tick until there has been one.
    pub fn new(interval: Duration) -> Self {
        Self { interval, timeline: Timeline::default(), records: Vec::new(), lost_events: 0 }
    }

    /// On the hot path. `at` may lie shortly before the last tick.
    pub fn allocated(&mut self, site: SiteIndex, at: Nanos, amount: Amount) {
        let (born, now) = (self.timeline.holding(at), self.timeline.open.start);
        self.record(site).allocated(born, now, amount);
    }

    /// On the hot path. `born` is the `at` that `amount` was allocated with.
    pub fn freed(&mut self, site: SiteIndex, born: Nanos, amount: Amount) {
        let (born, now) = (self.timeline.holding(born), self.timeline.open.start);
        self.record(site).freed(born, now, amount);
    }

    fn record(&mut self, site: SiteIndex) -> &mut Record {
        self.timeline.open.recorded_events += 1;
        if self.records.len() <= site as usize {
            self.records.resize_with(site as usize + 1, Record::default);
        }
        &mut self.records[site as usize]
    }

    /// Closes an interval. `lost_events` is the total so far.
    pub fn tick(&mut self, now: Nanos, lost_events: u64) {
        self.timeline.open.lost_events += lost_events.saturating_sub(self.lost_events);
        self.lost_events = self.lost_events.max(lost_events);
        if let Some(merge) = self.timeline.close(now) {
            self.records.iter_mut().for_each(|record| record.merge(&merge));
        }
    }

    /// Blocks from erased intervals stay live, but no longer count towards a verdict.
    pub fn edit(&mut self, op: IntervalOp, now: Nanos) {
        match op {
            IntervalOp::New => {
                self.tick(now, self.lost_events);
                return self.timeline.mark();
            }
            IntervalOp::Drop if !self.timeline.closed.is_empty() => {
                self.timeline.closed.remove(0);
            }
            IntervalOp::Drop | IntervalOp::Reset => {
                let start = now.max(self.timeline.open.start + 1);
                self.timeline = Timeline {
                    closed: Vec::new(),
                    open: Interval { start, ..Interval::default() },
                };
            }
        }
        let start = self.timeline.start();
        self.records.iter_mut().for_each(|record| record.erase_before(start));
    }

    /// Gives each site its growth, verdict and evidence. Sites must be in `SiteIndex` order, and have
    /// their frames.
    pub fn annotate(&self, process: &mut Process, now: Nanos) {
        let mut intervals = self.timeline.until(now);
        if let Some(open) = intervals.last_mut() {
            open.lost_events += process.lost_events.saturating_sub(self.lost_events);
        }
        let judge = Judge::new(
            &intervals,
            self.timeline.tick_seconds().unwrap_or(self.interval.as_secs_f64()),
        );
        let idle = Record::default();
        let records = || self.records.iter().chain(std::iter::repeat(&idle));
        let judge_one = |record: &Record| {
            let evidence = record.evidence(&intervals);
            let judgement = judge.judge(&evidence);
            (evidence, judgement)
        };
        let mut judged: Vec<_> = records().take(process.sites.len()).map(judge_one).collect();
        for members in group::members(&process.sites) {
            pool::judge_together(&judge, &members, &mut judged);
        }

        let series =
            |evidence: &Evidence| evidence.levels.iter().map(|&bytes| bytes as u64).collect();
        let mut total = idle.evidence(&intervals);
        for ((site, record), (evidence, judgement)) in
            process.sites.iter_mut().zip(records()).zip(judged)
        {
            total.add(&evidence);
            let ever_live = evidence.levels.iter().any(|&bytes| bytes > 0.0);
            site.verdict = judgement.verdict;
            site.growth_bytes_per_second = judgement.rate;
            site.trend = SiteTrend {
                reason: judgement.reason,
                growth_uncertainty_bytes_per_second: judgement.uncertainty,
                live_bytes_series: if ever_live { series(&evidence) } else { Vec::new() },
                intervals: record.ages(&intervals),
            };
        }
        let marks = intervals.iter().filter(|interval| interval.marked);
        process.trend.marks_seconds = marks.map(|interval| seconds(interval.start)).collect();
        process.trend.live_bytes_series = series(&total);
        process.trend.series_seconds = judge.times;
    }
}
