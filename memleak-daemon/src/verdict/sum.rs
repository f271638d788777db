//! Ranks findings, and adds up their rates.

use std::cmp::Ordering;

use super::reading::Rate;
use crate::model::Verdict;

/// Lower bounds below this share of the measured rates only widen the interval of their sum.
const SLIGHT: f64 = 0.1;

/// By verdict, then by rate and by live bytes, descending.
pub fn order(a: (Verdict, f64, u64), b: (Verdict, f64, u64)) -> Ordering {
    a.0.cmp(&b.0).then(b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal)).then(b.2.cmp(&a.2))
}

/// The sum of the rates of the findings or, with none, of all: the noise of healthy sites must not
/// drown a leak. `add` joins two errors.
pub fn growth<T>(
    items: &[T],
    read: impl Fn(&T) -> (Verdict, Rate),
    add: fn(f64, f64) -> f64,
) -> Rate {
    let is_finding = |(verdict, _): &(Verdict, Rate)| *verdict <= Verdict::Suspect;
    let any = items.iter().map(&read).any(|item| is_finding(&item));
    let rates = items.iter().map(&read).filter(|item| !any || is_finding(item)).map(|item| item.1);
    let sum =
        |open| rates.clone().filter(|it| it.at_least == open).fold(0.0, |sum, it| sum + it.value);
    let (measured, bounds) = (sum(false), sum(true));
    let uncertainty = rates.clone().filter_map(|rate| rate.uncertainty).reduce(add);
    match uncertainty {
        _ if bounds == 0.0 => Rate { value: measured, uncertainty, at_least: false },
        Some(error) if bounds < SLIGHT * measured => {
            Rate::within(measured + bounds, error + bounds)
        }
        error => Rate::at_least((measured - error.unwrap_or(0.0)).max(0.0) + bounds),
    }
}
