//! Reads the course of a site, or of several taken together.

use super::{
    climb::Climb,
    rate, rest,
    witness::{self, Growth, STEADY},
};
use crate::{
    model::trend::span,
    trend::{Course, Courses, seconds},
    units::bytes,
    verdict::reading::{Doubt, Rate, Reading, Sign},
};

/// Fewer closed intervals than this show nothing.
const FEWEST_INTERVALS: usize = 4;
/// Fewer sampled blocks than this do not make a leak, and half as many show nothing.
const FEWEST_SAMPLES: i64 = 8;
/// A site that rests after fewer rises than this may still be part of a leak that others share.
const SPARSE_RISES: usize = 8;
/// Blocks are being replaced if less than this share of what was live halfway still is.
const KEPT: f64 = 0.75;
/// A cache has more blocks than this. A lone buffer that is reallocated is none.
const LONE_BLOCKS: i64 = 4;
/// A peak in this first share of the history is start-up, and must not hide what came after it.
const START_UP: f64 = 0.25;
/// Growth after a fall that came later than that is in doubt, and must fill this share of the history.
const AFTER_FALL: f64 = 0.4;
/// A site that never fell by this share of its live bytes frees blocks only to replace them.
const NO_FALL: f64 = 0.1;
/// Lost frees could account for the growth if they number this share of the live samples.
const LOST_SHARE: f64 = 0.25;
/// Blocks that stand for this many each were sampled, and a site that allocated less than this
/// many times its live blocks has freed too few to show that it does.
const SAMPLED: f64 = 1.1;
const UNFREED: f64 = 1.5;

/// Also says whether the site kept a little now and then: too little to judge, unless others did
/// the same.
pub fn read(history: &Courses, course: &Course) -> (Reading, bool) {
    let levels = distinct(history.times.iter().copied().zip(course.levels.iter().copied()));
    let climb = Climb::of(&levels, history.tick);
    if history.intervals.len() <= FEWEST_INTERVALS {
        let gain = levels[levels.len() - 1].1 - levels[0].1;
        let value = if climb.length() > 0.0 { gain / climb.length() } else { 0.0 };
        let reason = format!(
            "watched for only {}, and a verdict takes more than {FEWEST_INTERVALS} intervals",
            span(climb.length())
        );
        let rate = Rate { value, ..Rate::default() };
        return (Reading { rate, ..Reading::new(Sign::Unseen, reason) }, false);
    }
    let mut reading = leak(history, course, &climb)
        .or_else(|| rest::wavering(&climb))
        .unwrap_or_else(|| rest::resting(course, &climb));
    discount(&mut reading, history, course);
    let kept = climb.gain(levels[1].0, f64::MAX);
    let sparse = reading.sign != Sign::Rests || climb.rises.len() < SPARSE_RISES;
    let thin = !reading.is_firm() && sparse && kept > 0.0 && kept >= climb.fall;
    (reading, thin)
}

fn leak(history: &Courses, course: &Course, climb: &Climb) -> Option<Reading> {
    let (now, blocks) = (climb.now(), course.live.objects);
    if course.live.bytes < 1.0 || climb.rises.len() < 3 && climb.fall == 0.0 {
        return None;
    }
    let ends = history.intervals.iter().map(|interval| seconds(interval.end));
    let sums = course.survivors.iter().scan(0.0, |sum, bytes| {
        *sum += bytes;
        Some(*sum)
    });
    let ages = distinct([history.times[0]].into_iter().chain(ends).zip(sums));
    let first_after = |points: &[(f64, f64)], share: f64| {
        points.partition_point(|point| point.0 < now - (1.0 - share) * climb.length())
    };
    let halfway = |points: &[(f64, f64)]| points[first_after(points, 0.5)].1;
    let replaced = halfway(&ages) < KEPT * halfway(&climb.points);
    let turnover = replaced && course.live.samples > LONE_BLOCKS;
    let after = |share: f64| {
        let later =
            (climb.fall > 0.0).then(|| &climb.points[first_after(&climb.points, share)..])?;
        witness::rising(&Climb::of(later, history.tick), turnover, blocks)
    };
    let growing = |sign, growth: Growth, before: &str, after: &str| {
        let reason = format!("{before} {}{after}", span(now - growth.since));
        Some(Reading { rate: growth.rate, since: growth.since, ..Reading::new(sign, reason) })
    };
    if let Some(growth) = witness::rising(climb, turnover, blocks).or_else(|| after(START_UP)) {
        let steps = |period| format!("grew in steps about {} apart for", span(period));
        let what = if replaced && climb.fall < NO_FALL * course.live.bytes {
            ", as blocks were replaced by more or larger ones".to_owned()
        } else {
            let all = course.allocated_objects.max(blocks);
            format!(", and {blocks:.0} of its {all:.0} blocks are still live")
        };
        return growing(
            Sign::Piles,
            growth,
            &growth.period.map_or("grew steadily for".into(), steps),
            &what,
        );
    }
    const OLD: &str = "most blocks are freed, but old ones have piled up";
    if let Some(growth) = witness::piling(&ages, climb, STEADY, blocks) {
        return growing(Sign::Piles, growth, &format!("{OLD} steadily for"), "");
    }
    if let Some(growth) =
        witness::piling(&ages, climb, STEADY * STEADY, blocks).filter(|_| replaced)
    {
        return growing(Sign::Wavers, growth, &format!("{OLD}, unevenly, for"), "");
    }
    let growth = after(0.5).filter(|growth| now - growth.since > AFTER_FALL * climb.length())?;
    let fall = format!(", but once gave back {}", bytes(climb.fall));
    growing(Sign::Wavers, growth, "grew for the last", &fall)
}

/// Allows for sampling, and for events that were lost.
fn discount(reading: &mut Reading, history: &Courses, course: &Course) {
    let since = history.intervals.iter().filter(|interval| seconds(interval.end) > reading.since);
    let (lost, recorded) =
        since.fold((0, 0), |sum, next| (sum.0 + next.lost_events, sum.1 + next.recorded_events));
    let (live, samples) = (course.live, course.live.samples);
    let sampled = live.objects > SAMPLED * samples as f64 + 0.01;
    let unfreed = course.allocated_objects < UNFREED * live.objects;
    let doubts = &mut reading.doubts;
    if lost > 0 && lost as f64 >= LOST_SHARE * samples as f64 {
        doubts.push(Doubt::Growth(format!("{lost} events were lost")));
    }
    if lost > recorded {
        doubts.push(Doubt::Rest("most events were lost".to_owned()));
    }
    if sampled && samples < FEWEST_SAMPLES {
        doubts.push(Doubt::Growth(format!("only {samples} of them were sampled")));
    }
    if sampled && unfreed && samples < FEWEST_SAMPLES / 2 {
        doubts.push(Doubt::Sight(format!("only {samples} of its blocks were sampled")));
    }
    if let Rate { value, uncertainty: Some(fit), .. } = reading.rate
        && reading.grows()
    {
        // The gain is a count of samples, with the error of a count.
        let gained = value * (history.times[history.times.len() - 1] - reading.since);
        let count = (samples as f64 * (gained / live.bytes).min(1.0)).max(1.0);
        let unsampled = (1.0 - samples as f64 / live.objects).max(0.0);
        let by_chance = 2.0 * value * (unsampled / count).sqrt();
        // Lost allocations only lower it.
        let uncertainty = fit.max(by_chance) + value * lost as f64 / recorded.max(1) as f64;
        reading.rate = rate::bounded(value, uncertainty, value);
    }
}

/// Keeps the last of the points that share a time: a report may be made at the very tick.
fn distinct(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let points: Vec<_> = points.collect();
    points.chunk_by(|a, b| a.0 >= b.0).map(|same| same[same.len() - 1]).collect()
}
