//! Whether the process itself grows, and whether its sites account for that.

use std::ops::Range;

use super::{
    evidence::Evidence,
    history,
    reading::{Rate, Reading, Sign},
};
use crate::{
    model::{
        Kind,
        trend::{Unexplained, span},
    },
    trend::{Course, Resident, Slope},
    units,
};

/// This share of the time, at its start, is left out, where warming up would pass for growth.
pub const WARM_UP: f64 = 0.2;
/// The series is read at this many times, like a site's history, and says nothing with fewer points
/// than that.
const POINTS: (usize, usize) = (40, 8);
/// A long trace is also read over this last share of it, if that is this many seconds, so that a
/// leak that starts late is not diluted.
const LATELY: (f64, f64) = (0.125, 300.0);
/// Less than this is the odd page of stack or buffer that any program touches now and then.
const LEAST_GAIN: f64 = (24 << 10) as f64;
/// Findings explain the growth if they come to this share of it. The rest may well be the
/// allocator's own overhead.
pub const EXPLAINED: f64 = 0.5;

/// One figure of the points from a time on.
pub fn series(points: &[Resident], since: f64, figure: fn(&Resident) -> f64) -> Vec<(f64, f64)> {
    let recent = points.iter().filter(|point| point.seconds >= since);
    recent.map(|point| (point.seconds, figure(point))).collect()
}

/// The growth of anonymous memory, in bytes a second, if that is still going on.
pub fn growth(evidence: &Evidence) -> Option<f64> {
    let (now, length) = (evidence.now(), evidence.now() - evidence.start());
    let over = |seconds: f64| grows(&series(evidence.resident, now - seconds, |it| it.anonymous));
    let lately = Some(LATELY.0 * length).filter(|&seconds| seconds >= LATELY.1);
    over((1.0 - WARM_UP) * length).or_else(|| over(lately?))
}

fn grows(points: &[(f64, f64)]) -> Option<f64> {
    let &[(start, _), .., (end, _)] = points else { return None };
    let stride = (points.len() >= POINTS.1).then(|| points.len().div_ceil(POINTS.0))?;
    let floor = points.iter().map(|point| point.1).fold(f64::MAX, f64::min);
    // Only a leak lifts the troughs.
    let trough = |run: &[(f64, f64)]| {
        (run[run.len() - 1].0, run.iter().map(|point| point.1 - floor).fold(f64::MAX, f64::min))
    };
    let troughs: Vec<_> = points.rchunks(stride).rev().map(trough).collect();
    let rate = history::goes_on(&troughs, (end - start) / troughs.len() as f64)?;
    (rate * (end - start) >= LEAST_GAIN).then_some(rate)
}

/// By how much the later half of the time has left memory above all that went before, if that is
/// more than the odd page.
pub fn late_rise(evidence: &Evidence) -> Option<f64> {
    let at = |share: f64| evidence.start() + share * (evidence.now() - evidence.start());
    let during = |time: Range<f64>| {
        let points = evidence.resident.iter().filter(move |point| time.contains(&point.seconds));
        points.map(|point| point.anonymous)
    };
    let before = during(at(0.0)..at(0.5)).reduce(f64::max)?;
    let rise = during(at(0.9)..f64::MAX).reduce(f64::min)? - before;
    (rise >= LEAST_GAIN).then_some(rise)
}

/// Looks for the sites behind the `growth`. Returns what is left, if that is most of it.
pub fn attribute(
    evidence: &Evidence,
    growth: f64,
    readings: &mut [Reading],
) -> Option<Unexplained> {
    let history = evidence.history;
    let is_continuous =
        |site: usize| evidence.windows.is_none() || evidence.sites[site].kind == Kind::Mmap;
    let spent = |site: usize, rate: f64| rate * evidence.sites[site].footprint.max(1.0);
    let growing = readings.iter().enumerate().filter(|(_, reading)| reading.grows());
    let found: f64 = growing.map(|(site, reading)| spent(site, reading.rate.high())).sum();
    // Memory that has just been freed was the growth until then.
    let mut given_back = Course::default();
    let resting =
        (0..readings.len()).filter(|&site| is_continuous(site) && !readings[site].grows());
    let courses = resting.clone().map(|site| &history.sites[site]);
    courses
        .filter(|course| course.live.bytes < peak(course) / 2.0)
        .for_each(|it| given_back.add(it));
    let points: Vec<_> = history.times.iter().copied().zip(given_back.levels).collect();
    let found = found + Slope::of(&points).filter(Slope::is_rising).map_or(0.0, |slope| slope.rate);
    if found >= EXPLAINED * growth {
        return None;
    }

    // An arena takes its memory in rare, large steps, and touches it as it fills.
    let (left, length) = (growth - found, evidence.now() - evidence.start());
    let gain = |site: usize| history.sites[site].live.bytes - history.sites[site].levels[0];
    let settled = history.times.partition_point(|&time| time < evidence.start() + WARM_UP * length);
    let may_fill = |&site: &usize| {
        let course = &history.sites[site];
        let is_recent =
            course.levels.get(settled).is_some_and(|&then| then < course.live.bytes / 2.0);
        (is_recent || !evidence.coverage.from_start)
            && course.live.bytes >= peak(course) - 1.0
            && gain(site) >= EXPLAINED * left * length
    };
    if let Some(site) = resting.filter(may_fill).max_by(|&a, &b| gain(a).total_cmp(&gain(b))) {
        let reason = format!(
            "took {} in {}, while resident memory grew steadily, as it does when an arena fills",
            units::bytes(gain(site)),
            span(length)
        );
        let rate = Rate::at_least(EXPLAINED * left.min(gain(site) / length));
        readings[site] = Reading { rate, ..Reading::new(Sign::Wavers, reason) };
    }
    Some(Unexplained { resident_bytes_per_second: growth, bytes_per_second: left })
}

fn peak(course: &Course) -> f64 {
    course.levels.iter().copied().fold(0.0, f64::max)
}
