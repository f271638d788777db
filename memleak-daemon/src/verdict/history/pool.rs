//! Finds the leak that is spread so thinly over a caller's stacks that none of them shows it.

use super::read::read;
use crate::{
    trend::{Course, Courses},
    verdict::reading::{Rate, Reading},
};

/// Doubt about fewer stacks than this is left to each of them.
const FEWEST_FOR_DOUBT: usize = 5;

/// Reads each site's course, and the thin sites of each of the `callers` together.
pub fn read_all(history: &Courses, callers: &[Vec<usize>]) -> Vec<Reading> {
    let (mut readings, thin): (Vec<_>, Vec<_>) =
        history.sites.iter().map(|course| read(history, course)).unzip();
    for sites in callers {
        let thin: Vec<_> = sites.iter().copied().filter(|&site| thin[site]).collect();
        if thin.len() > 1 {
            read_together(history, &thin, &mut readings);
        }
    }
    readings
}

/// If they grow together, those that took part get that reading, and their share of the rate.
fn read_together(history: &Courses, sites: &[usize], readings: &mut [Reading]) {
    let mut sum = Course::default();
    sites.iter().for_each(|&site| sum.add(&history.sites[site]));
    let (whole, _) = read(history, &sum);
    if !(whole.is_firm() || whole.grows() && sites.len() >= FEWEST_FOR_DOUBT) {
        return;
    }
    let first = history.times.partition_point(|&time| time < whole.since).saturating_sub(1);
    let gain = |levels: &[f64]| levels[levels.len() - 1] - levels[first];
    let gains = sites.iter().map(|&site| (site, gain(&history.sites[site].levels)));
    let gains: Vec<_> = gains.filter(|(_, gain)| *gain > 0.0).collect();
    let total: f64 = gains.iter().map(|(_, gain)| gain).sum();
    let reason = format!("{} stacks of this caller, taken together: {}", gains.len(), whole.reason);
    for (site, gain) in gains {
        let (share, Rate { value, uncertainty, at_least }) = (gain / total, whole.rate);
        let rate =
            Rate { value: value * share, uncertainty: uncertainty.map(|it| it * share), at_least };
        readings[site] = Reading { reason: reason.clone(), rate, ..whole.clone() };
    }
}
