//! Reads a series that shows no leak: growth that is not over, or none at all.

use super::{
    climb::Climb,
    rate,
    witness::{self, OVER_FALL, PAUSED, VERY_STEADY},
};
use crate::{
    model::trend::span,
    trend::Course,
    units::bytes,
    verdict::reading::{Rate, Reading, Sign},
};

/// Growth is over once it has all but stopped for this share of the history, or this many ticks.
const SETTLING: (f64, f64) = (0.15, 120.0);
/// It has all but stopped at this share of its usual gain.
const STOPPED: f64 = 0.1;
/// Only the rises in this last share of the history can show that growth goes on.
const RECENT: f64 = 2.0 / 3.0;
/// Growth for less than this share of the history, or in fewer steps, is named as too little.
const BRIEF: (f64, usize) = (0.2, 4);
/// A vector or an arena grows by at least this factor at each step, and waits as much longer for
/// the next. It is overdue at this many times its last wait, which allows for doubling.
const GEOMETRIC: (f64, f64) = (1.4, 2.2);
/// Blocks from only the last so many intervals may just be in use.
const NEW_INTERVALS: usize = 3;
/// A site that once fell by this share of its peak is known to give memory back.
const GIVES_BACK: f64 = 0.25;
/// Noise has a slope too, so a decline is reported only at this many times its uncertainty.
const CLEAR_DECLINE: f64 = 2.0;

/// The rate of a series of (seconds, bytes), if it is still growing in any way.
pub fn goes_on(points: &[(f64, f64)], tick: f64) -> Option<f64> {
    let climb = Climb::of(points, tick);
    let steady = witness::rising(&climb, false, 0.0).map(|growth| growth.since);
    let since = steady.or_else(|| Some(wavering(&climb)?.since))?;
    Some(climb.gain(since, climb.now()) / (climb.now() - since))
}

/// When the series stopped growing, if it has.
fn settled_since(climb: &Climb) -> Option<f64> {
    let least = (SETTLING.0 * climb.length()).min(SETTLING.1 * climb.tick);
    (climb.rises.len() > 1).then(|| climb.run(0).stalled_since(climb.now(), least, STOPPED))?
}

/// Growth that is not over, yet is too new, too uneven or too much slowed to be called a leak.
pub fn wavering(climb: &Climb) -> Option<Reading> {
    uneven(climb).or_else(|| geometric(climb))
}

fn uneven(climb: &Climb) -> Option<Reading> {
    let now = climb.now();
    let first = climb.rises.partition_point(|rise| rise.at < now - RECENT * climb.length());
    let recent = &climb.rises[first..];
    // One allocation may straddle a tick.
    let repeated = recent.len() > 2 || recent.len() == 2 && recent[1].pause > 0.0;
    if !repeated || settled_since(climb).is_some() {
        return None;
    }
    let run = climb.run(first);
    if run.gain <= OVER_FALL * climb.fall
        || run.stalled_since(now, SETTLING.0 * climb.length(), STOPPED).is_some()
    {
        return None;
    }
    let why = match run.stalled_since(now, 0.0, PAUSED) {
        Some(since) => format!("it has paused for {}", span(now - since)),
        None if now - run.start < BRIEF.0 * climb.length() => {
            "that is too short to tell".to_owned()
        }
        None if run.rises.len() < BRIEF.1 => format!("in only {} steps", run.rises.len() + 1),
        None if climb.run(0).pace() < VERY_STEADY => {
            "ever more slowly, like a cache that is filling".to_owned()
        }
        None => "unevenly".to_owned(),
    };
    let (gain, time) = (bytes(climb.gain(run.start, now)), span(now - run.start));
    let reason = format!("grew by {gain} in the last {time}, but {why}");
    Some(Reading {
        rate: rate::of(climb, &run),
        since: run.start,
        ..Reading::new(Sign::Wavers, reason)
    })
}

/// Each wait is longer than all that went before, so the history never looks like a habit.
fn geometric(climb: &Climb) -> Option<Reading> {
    let ([.., before, last], now) = (&climb.rises[..], climb.now()) else { return None };
    let level = climb.points[climb.points.len() - 1].1;
    let doubles =
        last.gain >= (1.0 - 1.0 / GEOMETRIC.0) * level && last.gain > OVER_FALL * climb.fall;
    (doubles && last.pause > 0.0 && now - last.at < GEOMETRIC.1 * last.pause).then(|| {
        let reason = format!(
            "grows in ever larger steps, the last of {}, and the next is not yet overdue",
            bytes(last.gain)
        );
        let rate = Rate::at_least(last.gain / GEOMETRIC.1 / (now - before.at));
        Reading { rate, since: before.at, ..Reading::new(Sign::Wavers, reason) }
    })
}

/// A site that is not growing.
pub fn resting(course: &Course, climb: &Climb) -> Reading {
    let (now, live) = (climb.now(), climb.points[climb.points.len() - 1].1);
    let peak = course.levels.iter().copied().fold(0.0, f64::max);
    let last_rise = climb.rises.last().map_or(climb.points[0].0, |rise| rise.at);
    let quiet = settled_since(climb).unwrap_or(last_rise);
    let all_new = course.survivors.iter().rev().skip(NEW_INTERVALS).all(|&bytes| bytes == 0.0);
    if live > 0.0 && all_new && course.allocated_objects <= course.live.objects + 0.5 {
        return Reading {
            since: quiet,
            ..Reading::new(Sign::Unseen, "its first block is too recent to judge")
        };
    }
    let reason = match climb.rises.len() {
        _ if live == 0.0 => "every block was freed".to_owned(),
        _ if climb.fall > GIVES_BACK * peak || all_new && climb.rises.len() < NEW_INTERVALS => {
            format!("gives its memory back, and stays within {}", bytes(peak))
        }
        _ if now - quiet < 2.0 * climb.tick => "rose lately, but not repeatedly".to_owned(),
        0..3 => format!("has not grown for {}", span(now - quiet)),
        _ => format!("grew, then levelled off {} ago", span(now - quiet)),
    };
    let half = now - climb.length() / 2.0;
    let still = climb.points.iter().all(|point| point.0 < quiet.max(half) || point.1 == live);
    let fit = climb.slope_since(quiet.max(half)).filter(|_| !still).unwrap_or_default();
    let value = if fit.rate < -CLEAR_DECLINE * fit.uncertainty { fit.rate } else { 0.0 };
    let rate = Rate::within(value, fit.uncertainty + (fit.rate - value).abs());
    Reading { rate, since: half, ..Reading::new(Sign::Rests, reason) }
}
