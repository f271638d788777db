//! Reads every heap site over each horizon.

use super::{
    corroborate::{self, Witness},
    survivors::{LEAST_MOMENTS, LEAST_SECONDS},
};
use crate::{
    model::Kind,
    units,
    verdict::{
        evidence::Evidence,
        reading::{Reading, Sign},
        resident::late_rise,
    },
    window::Horizon,
};

/// A site frees its blocks if it has made this many times as many as are live.
const MOSTLY_FREED: i64 = 10;
/// One cycle of a slow batch looks like a leak from close up, so a horizon must be this many times
/// as long as the site's blocks are known to live.
const LIFETIMES: f64 = 3.0;
/// Windows clear a heap only once they could have seen a leak of this many blocks a second. Resident
/// memory can't vouch for them: a slow leak first fills what the allocator has free.
const SLOW_LEAK: f64 = 3.0;

/// Replaces the heap sites' readings. The first horizon gives them, and a later one can only show
/// a leak that it missed. `growth` is that of resident memory.
pub fn read_heap(
    evidence: &Evidence,
    horizons: &[Horizon],
    growth: Option<f64>,
    readings: &mut [Reading],
) {
    let (seen_long, mut by_mappings) = (too_brief(evidence).is_none(), 0.0);
    for ((reading, site), course) in
        readings.iter_mut().zip(&evidence.sites).zip(&evidence.history.sites)
    {
        let frees = site.recorded >= LEAST_MOMENTS as i64
            && course.live.samples * MOSTLY_FREED < site.recorded;
        match site.kind {
            Kind::Mmap => by_mappings += reading.rate.value,
            Kind::Heap if seen_long && frees => {
                *reading =
                    Reading::new(Sign::Rests, "none of the blocks seen in windows has lasted");
            }
            Kind::Heap => {
                *reading = Reading::new(Sign::Unseen, "too little of it was seen in windows")
            }
        }
    }
    let (resident, now, stalled) = (evidence.resident, evidence.now(), evidence.coverage.stalled);
    let witness = Witness { resident, now, grows: growth.is_some(), by_mappings, stalled };
    for (nth, horizon) in horizons.iter().enumerate() {
        for (found, site) in
            corroborate::read(horizon, &witness).into_iter().zip(&horizons[0].sites)
        {
            let Some(known) = readings.get_mut(site.site as usize) else { continue };
            let outlasts = horizon.seconds >= LIFETIMES * site.lifetime;
            if nth == 0 || found.is_firm() && !known.is_firm() && outlasts {
                *known = found;
            }
        }
    }
}

/// Says so, if windows have not yet had the time to show anything.
pub fn too_brief(evidence: &Evidence) -> Option<String> {
    let seconds = evidence.now() - evidence.start();
    (seconds < LEAST_SECONDS).then(|| {
        format!("it was traced in short windows, for less than the {LEAST_SECONDS} s that a verdict then takes")
    })
}

/// Says so, if memory has lately risen in a step or two: a leak beneath a batch shows only so.
pub fn unseen_rise(evidence: &Evidence) -> Option<String> {
    let rise = units::bytes(late_rise(evidence)?);
    Some(format!(
        "resident memory rose by {rise} near the end, though not steadily, and tracing in short windows could not show why"
    ))
}

/// Says so, if the windows together were too short to clear the heap by themselves.
pub fn too_sparse(evidence: &Evidence) -> Option<String> {
    let blocks = evidence.coverage.slowest_visible.ceil();
    (blocks > SLOW_LEAK).then(|| {
        format!("it was traced in short windows, which could have missed a leak of under {blocks} blocks/s")
    })
}
