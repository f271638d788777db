//! The intervals that all of a process's sites share.

use crate::model::Nanos;

/// Beyond this many closed intervals, two merge at each tick.
pub const MOST_INTERVALS: usize = 48;
/// Beyond this many, the oldest boundary that the user set may merge away.
const MOST_MARKS: usize = 16;

pub fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Interval {
    pub start: Nanos,
    pub end: Nanos,
    /// How many ticks it merges.
    pub ticks: u64,
    /// Their mean time, in seconds.
    pub seconds: f64,
    pub recorded_events: u64,
    pub lost_events: u64,
    /// Whether the user opened it.
    pub marked: bool,
}

/// Two neighbouring intervals that have just become one.
pub struct Merge {
    pub earlier: Nanos,
    pub later: Nanos,
    /// The earlier one's share of their ticks.
    pub weight: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub closed: Vec<Interval>,
    pub open: Interval,
}

impl Timeline {
    pub fn start(&self) -> Nanos {
        self.closed.first().unwrap_or(&self.open).start
    }

    /// The start of the interval that holds `time`, unless that interval was erased.
    pub fn holding(&self, time: Nanos) -> Option<Nanos> {
        if time >= self.open.start {
            return Some(self.open.start);
        }
        let after = self.closed.partition_point(|interval| interval.start <= time);
        Some(self.closed[after.checked_sub(1)?].start)
    }

    /// Every interval, with the open one ending at `now`.
    pub fn until(&self, now: Nanos) -> Vec<Interval> {
        let end = now.max(self.open.start);
        let open = Interval { end, ticks: 1, seconds: seconds(end), ..self.open };
        self.closed.iter().copied().chain([open]).collect()
    }

    /// The length of a recent tick, in seconds.
    pub fn tick_seconds(&self) -> Option<f64> {
        let length =
            |interval: &Interval| seconds(interval.end - interval.start) / interval.ticks as f64;
        let mut recent: Vec<_> = self.closed.iter().rev().take(5).map(length).collect();
        (!recent.is_empty()).then(|| super::slope::median(&mut recent))
    }

    /// Closes the open interval, if it has any length.
    pub fn close(&mut self, now: Nanos) -> Option<Merge> {
        if now <= self.open.start {
            return None;
        }
        self.closed.push(Interval { end: now, ticks: 1, seconds: seconds(now), ..self.open });
        self.open = Interval { start: now, ..Interval::default() };
        (self.closed.len() > MOST_INTERVALS).then(|| self.merge(now))?
    }

    pub fn mark(&mut self) {
        self.open.marked = true;
        let marks = self.closed.iter_mut().rev().filter(|interval| interval.marked);
        marks.skip(MOST_MARKS - 1).for_each(|interval| interval.marked = false);
    }

    /// Merges the pair that is shortest for its age, so that lengths grow exponentially with age.
    fn merge(&mut self, now: Nanos) -> Option<Merge> {
        let youth = 4.0 * self.tick_seconds()?;
        let cost = |pair: &[Interval]| {
            seconds(pair[1].end - pair[0].start) / (seconds(now - pair[1].end) + youth)
        };
        let pairs = self.closed.windows(2).enumerate().filter(|(_, pair)| !pair[1].marked);
        let (index, _) = pairs.min_by(|a, b| cost(a.1).total_cmp(&cost(b.1)))?;
        let later = self.closed.remove(index + 1);
        let earlier = &mut self.closed[index];
        let weight = earlier.ticks as f64 / (earlier.ticks + later.ticks) as f64;
        earlier.end = later.end;
        earlier.ticks += later.ticks;
        earlier.seconds = weight * earlier.seconds + (1.0 - weight) * later.seconds;
        earlier.recorded_events += later.recorded_events;
        earlier.lost_events += later.lost_events;
        Some(Merge { earlier: earlier.start, later: later.start, weight })
    }
}
