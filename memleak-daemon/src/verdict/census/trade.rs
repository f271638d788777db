//! Knows types that grow only at the expense of others, as in a cache whose mix is still settling.

use super::{drift::Drift, setting::Setting, witness::STRONG};
use crate::{
    heap::series::Track,
    verdict::reading::{Doubt, Reading, Sign},
};

/// Growth is a trade if this share of it is known to be lost elsewhere.
const OFFSET: f64 = 0.5;
/// The sum's interval is widened by this factor, so that noise seldom excuses a leak.
const MARGIN: f64 = 1.5;
/// A type that keeps more than this share of its settled blocks gives none back, as no cache does.
const KEEPS_ALL: f64 = 0.99;

/// The types are all classes, or all sizes: one kind does not turn into the other.
pub fn discount(setting: &Setting, types: &mut [(&Track, &mut Reading)]) {
    let growing = types.iter().map(|(_, reading)| &**reading).filter(|it| it.grows());
    // A container that moves to a larger block leaves nothing behind to match.
    let gained: f64 = growing.clone().filter(|it| !it.rate.at_least).map(|it| it.rate.value).sum();
    if gained <= 0.0 {
        return;
    }
    let since = growing.map(|reading| reading.since).fold(f64::MAX, f64::min);
    let drift = |track: &Track| Drift::since(&setting.points(track, |level| level.bytes), since);
    let mut sum = Track::default();
    types.iter().for_each(|(track, _)| sum.add(track, 1.0));
    let net = drift(&sum).map_or(f64::MAX, |it| it.rate + MARGIN * it.uncertainty);
    let falls = types.iter().filter_map(|(track, _)| drift(track));
    let lost: f64 = falls.filter(|it| it.strength >= STRONG).map(|it| (-it.rate).max(0.0)).sum();
    if net > (1.0 - OFFSET) * gained && lost < OFFSET * gained {
        return;
    }
    const WHY: &str = "other types shrink about as much, as in a cache whose mix is settling";
    for (track, reading) in types.iter_mut().filter(|(_, reading)| reading.grows()) {
        if setting.kept(track) > KEEPS_ALL {
            reading.doubts.push(Doubt::Growth(WHY.to_owned()));
        } else {
            (reading.sign, reading.reason) =
                (Sign::Rests, format!("{}; but {WHY}", reading.reason));
        }
    }
}
