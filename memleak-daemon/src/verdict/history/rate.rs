//! The rate of a run of rises, and how far it can be trusted.

use super::climb::{Climb, Run};
use crate::verdict::reading::Rate;

/// A line fits a few steps badly. Where its slope is further than this factor from their mean rate,
/// that is the better figure.
const FITS: f64 = 1.5;
/// Ticks and the events around them are not quite in step, so no rate is known better than this.
const LEAST_ERROR: f64 = 0.01;
/// Where an interval would reach zero, this share of the mean rate is given as a lower bound: rises
/// last, but the latest may have to do for as long again.
const SURE_SHARE: f64 = 0.5;

pub fn of(climb: &Climb, run: &Run) -> Rate {
    let fitted = climb.slope_since(run.start).unwrap_or_default();
    let value =
        if (1.0 / FITS..FITS).contains(&(fitted.rate / run.rate)) { fitted.rate } else { run.rate };
    let (span, gain) = (climb.now() - run.start, climb.gain(run.start, climb.now()));
    // The next step may be just about to come.
    let step = if run.pauses().is_empty() { 0.0 } else { run.gain / run.rises.len() as f64 };
    let means = [gain / span, (gain + step) / span, run.rate];
    let apart = means.iter().map(|mean| (mean - value).abs()).fold(0.0, f64::max);
    bounded(value, fitted.uncertainty.hypot(apart).hypot(LEAST_ERROR * value), run.gain / span)
}

/// The rate with its interval or, if that would hold zero, the part of `mean` that is sure.
pub fn bounded(value: f64, uncertainty: f64, mean: f64) -> Rate {
    Some(Rate::within(value, uncertainty))
        .filter(|rate| rate.is_positive())
        .unwrap_or(Rate::at_least(SURE_SHARE * mean))
}
