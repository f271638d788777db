//! Every site's allocations and survivors, by age interval.

use std::time::Duration;

use super::{
    record::{Course, Record},
    timeline::{Interval, Timeline, seconds},
};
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

/// A history, laid out for judging.
#[derive(Clone, Debug)]
pub struct Courses {
    /// They end with the open one.
    pub intervals: Vec<Interval>,
    /// The times of [`Course::levels`], in seconds.
    pub times: Vec<f64>,
    /// The length of a recent tick, in seconds.
    pub tick: f64,
    /// By `SiteIndex`.
    pub sites: Vec<Course>,
}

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

    /// When the oldest interval began. What came before it no longer counts towards a verdict.
    pub fn start(&self) -> Nanos {
        self.timeline.start()
    }

    /// Whether a gap in tracing that ended then is recent enough to mislead: its weighted blocks
    /// and unseen frees must be a small part of the history, or lie many intervals back.
    pub fn is_misled_by(&self, gap: Option<Nanos>, now: Nanos) -> bool {
        let clear =
            (now.saturating_sub(self.start()) * 3 / 4).min(20 * self.interval.as_nanos() as u64);
        gap.is_some_and(|gap| now.saturating_sub(gap) <= clear)
    }

    /// Of the first `sites` sites. `lost_events` is the total so far.
    pub fn courses(&self, sites: usize, now: Nanos, lost_events: u64) -> Courses {
        let mut intervals = self.timeline.until(now);
        if let Some(open) = intervals.last_mut() {
            open.lost_events += lost_events.saturating_sub(self.lost_events);
        }
        let times = intervals.iter().map(|interval| interval.seconds);
        Courses {
            times: [seconds(self.start())].into_iter().chain(times).collect(),
            tick: self.timeline.tick_seconds().unwrap_or(self.interval.as_secs_f64()),
            sites: self.records().take(sites).map(|record| record.course(&intervals)).collect(),
            intervals,
        }
    }

    /// Gives the process and its sites, which are in `SiteIndex` order, their series and ages.
    pub fn describe(&self, courses: &Courses, process: &mut Process) {
        let series = |course: &Course| course.levels.iter().map(|&bytes| bytes as u64).collect();
        let mut total = Record::default().course(&courses.intervals);
        for ((site, record), course) in
            process.sites.iter_mut().zip(self.records()).zip(&courses.sites)
        {
            total.add(course);
            let ever_live = course.levels.iter().any(|&bytes| bytes > 0.0);
            site.trend.live_bytes_series = if ever_live { series(course) } else { Vec::new() };
            site.trend.intervals = record.ages(&courses.intervals);
        }
        let marks = courses.intervals.iter().filter(|interval| interval.marked);
        process.trend.marks_seconds = marks.map(|interval| seconds(interval.start)).collect();
        process.trend.live_bytes_series = series(&total);
        process.trend.series_seconds.clone_from(&courses.times);
    }

    /// Endless: a site that has done nothing has an empty one.
    fn records(&self) -> impl Iterator<Item = &Record> {
        static IDLE: Record = Record::IDLE;
        self.records.iter().chain(std::iter::repeat(&IDLE))
    }
}
