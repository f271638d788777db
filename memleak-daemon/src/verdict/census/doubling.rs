//! Knows a container that grows by moving to ever larger blocks.

use crate::{
    heap::series::Track,
    model::trend::span,
    units::bytes,
    verdict::{
        history::{Climb, Rise},
        reading::{Rate, Reading, Sign},
    },
};

/// Each step is between these multiples of the one before. Libraries grow by 1.5 to 2.3 times,
/// and allocators round.
const FACTOR: (f64, f64) = (1.25, 3.0);
/// The next step is overdue after this many times the wait for the last.
const OVERDUE: f64 = 2.4;
/// The steps are this many times the deepest fall, or they may be noise.
const OVER_FALL: f64 = 3.0;
/// This many steps are a habit. One fewer will do while resident memory shows it filling.
const HABIT: usize = 3;
/// What is filled takes up at least this share of what is allocated for it.
const FILLED: f64 = 0.5;
/// Resident memory shows that it is filled further, give or take this share.
const RESIDENT_ERROR: f64 = 0.15;

/// `resident` is the rate at which the process's memory grows, if it does.
pub fn read(climb: &Climb, track: &Track, resident: Option<f64>) -> Option<Reading> {
    let last = climb.rises.iter().max_by(|a, b| a.gain.total_cmp(&b.gain))?;
    let mut steps: Vec<&Rise> = vec![last];
    for rise in climb.rises.iter().rev().filter(|rise| rise.at < last.at) {
        let next = steps[steps.len() - 1];
        // The waits lengthen as the steps do.
        let sooner = steps.len() < 2 || next.at - rise.at < steps[steps.len() - 2].at - next.at;
        if sooner && (FACTOR.0..FACTOR.1).contains(&(next.gain / rise.gain)) {
            steps.push(rise);
        }
    }
    let (before, first) = (*steps.get(1)?, steps[steps.len() - 1]);
    let (wait, gain) = (last.at - before.at, steps.iter().map(|step| step.gain).sum::<f64>());
    let rate = before.gain / wait;
    let fills = resident.is_some_and(|resident| resident >= FILLED * rate);
    let in_steps = climb.gain(first.at, climb.now()) + first.gain - gain < before.gain / 2.0;
    let goes_on = climb.now() - last.at < OVERDUE * wait && wait > 2.0 * climb.tick;
    // The blocks got larger, and not more.
    let at = |time| track.levels[climb.points.partition_point(|point| point.0 < time)];
    let (then, since) = (at(before.at), at(last.at));
    let swelling = since.bytes - since.objects * then.bytes / then.objects.max(1.0);
    let moved = swelling > last.gain / 2.0;
    (moved && in_steps && goes_on && before.gain > OVER_FALL * climb.fall).then(|| {
        let reason = format!(
            "grew in {} ever larger steps in {}, the last of {}, like a container that is only \
             added to",
            steps.len(),
            span(climb.now() - first.at),
            bytes(last.gain)
        );
        let sign =
            if steps.len() + usize::from(fills) >= HABIT { Sign::Piles } else { Sign::Wavers };
        Reading {
            rate: Rate::at_least(
                (FILLED * rate).max((1.0 - RESIDENT_ERROR) * rate.min(resident.unwrap_or(0.0))),
            ),
            since: first.at,
            ..Reading::new(sign, reason)
        }
    })
}
