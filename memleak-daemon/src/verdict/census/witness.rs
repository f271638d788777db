//! Looks for growth in one series of bytes, and asks whether chance could have made it.

use super::drift::Drift;
use crate::{
    model::trend::span,
    verdict::{
        history::{self, Climb, STEADY, VERY_STEADY},
        reading::{Reading, Sign},
    },
};

/// A trend of this `Drift::strength` is no accident, even among the hundreds of types of a heap
/// that is judged again and again.
pub const STRONG: f64 = 22.0;
/// Steps fit a line badly. Growth is also beyond chance if, without its largest step, it is this
/// many times the deepest fall, in a series of at least this many points.
const UNBROKEN: (f64, usize) = (15.0, 20);
/// A peak in this first share of the series is start-up, and must not hide what came after it.
pub const START_UP: f64 = 0.25;
/// A trend under noise must show in this last share of the series, at this share of its rate.
const LATELY: (f64, f64) = (0.25, 0.6);
/// It must do so in this many of the last ticks too, or a leak of days would take hours to clear.
const JUST_NOW: f64 = 120.0;

/// The growth that the series shows, if any, and whether that is beyond chance.
///
/// `turnover` says that the blocks replace each other, as a cache's do.
pub fn growth(points: &[(f64, f64)], tick: f64, turnover: bool) -> Option<(Reading, bool)> {
    // What was there before says nothing of how much growth matters.
    let floor = points.iter().map(|point| point.1).fold(f64::MAX, f64::min);
    let points: Vec<_> = points.iter().map(|&(time, bytes)| (time, bytes - floor)).collect();
    let climb = Climb::of(&points, tick);
    let start_up = points[0].0 + START_UP * climb.length();
    let later = Climb::of(&points[points.partition_point(|point| point.0 < start_up)..], tick);
    let steady = |climb: &Climb| {
        let growth = history::rising(climb, turnover, f64::MAX)?;
        let how = growth
            .period
            .map_or("steadily".into(), |it| format!("in steps about {} apart", span(it)));
        let reason = format!("grew {how} for {}", span(climb.now() - growth.since));
        Some(Reading {
            rate: growth.rate,
            since: growth.since,
            ..Reading::new(Sign::Piles, reason)
        })
    };
    let weigh = |mut reading: Reading, climb: &Climb| {
        let drift = Drift::since(&points, reading.since)
            .filter(|it| it.strength >= STRONG && it.rate > 0.0);
        let gains = climb.rises.iter().filter(|rise| rise.at > reading.since).map(|rise| rise.gain);
        let gain = gains.clone().sum::<f64>() - gains.fold(0.0, f64::max);
        let unbroken = gain > UNBROKEN.0 * later.fall && points.len() >= UNBROKEN.1;
        // A run is picked for its rises, which flatters its rate where there is noise.
        if let Some(drift) = drift.filter(|it| it.as_rate().is_positive() && climb.fall > 0.0) {
            reading.rate = drift.as_rate();
        }
        (reading, drift.is_some() || unbroken)
    };
    let found = [
        under_noise(&points, &climb, turnover).map(|reading| (reading, true)),
        steady(&climb).map(|reading| weigh(reading, &climb)),
        (climb.fall > 0.0).then(|| steady(&later)).flatten().map(|reading| weigh(reading, &later)),
        history::wavering(&climb).map(|reading| weigh(reading, &climb)),
    ];
    found.into_iter().flatten().min_by_key(|(_, sure)| !sure)
}

/// A straight trend through noise, which leaves too few lasting rises to go by.
fn under_noise(points: &[(f64, f64)], climb: &Climb, turnover: bool) -> Option<Reading> {
    let all = Drift::of(points)
        .filter(|it| climb.fall > 0.0 && it.strength >= STRONG && it.rate > 0.0)?;
    let (now, length) = (climb.now(), climb.length());
    let half = points.partition_point(|point| point.0 < now - length / 2.0);
    let (early, late) = (Drift::of(&points[..=half])?, Drift::of(&points[half..])?);
    let lately = Drift::since(points, now - LATELY.0 * length)?;
    let just_now = Drift::since(points, now - JUST_NOW * climb.tick).unwrap_or(lately);
    let pace = if turnover { VERY_STEADY } else { STEADY };
    let steady = late.rate >= STEADY * early.rate
        && late.high() >= pace * early.rate
        && early.high() >= STEADY * late.rate
        && lately.rate > 0.0
        && lately.high().min(just_now.high()) >= LATELY.1 * all.rate;
    let reason = format!("grew steadily for {}", span(length));
    steady.then(|| Reading {
        rate: all.as_rate(),
        since: points[0].0,
        ..Reading::new(Sign::Piles, reason)
    })
}
