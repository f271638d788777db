//! Guesses which type grows, before there is a verdict. It is good only for aiming probes.

use super::{
    drift::Drift,
    read::{FEWEST_BLOCKS, FEWEST_CENSUSES},
};
use crate::heap::series::{Series, Track};

/// Some type or other always seems to rise, so guesses end after this many seconds.
const EARLY: f64 = 120.0;

/// The id of the type whose rise is the least likely to be chance, if its interval is above zero.
pub fn lead(series: &Series) -> Option<u64> {
    let times = series.times();
    let length = times.last()? - times[0];
    let certainty = |track: &Track| {
        let points = times.iter().copied().zip(track.levels.iter().map(|level| level.bytes));
        let Drift { rate, uncertainty, .. } = Drift::of(&Vec::from_iter(points))?;
        let blocks = rate * length * track.last().objects / track.last().bytes.max(1.0);
        (rate > uncertainty && blocks >= FEWEST_BLOCKS.0).then_some(rate / uncertainty)
    };
    let tracks =
        series.tracks().iter().filter(|_| times.len() >= FEWEST_CENSUSES && length <= EARLY);
    let rising = tracks
        .filter(|(_, track)| !track.collected)
        .filter_map(|(&id, track)| Some((id, certainty(track)?)));
    rising.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(id, _)| id)
}
