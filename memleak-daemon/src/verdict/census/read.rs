//! Reads the track of one type, or of several taken together.

use super::{
    doubling,
    drift::Drift,
    setting::Setting,
    witness::{self, START_UP, STRONG},
};
use crate::{
    heap::series::{SETTLED, Track},
    model::trend::span,
    units::{bytes, counted},
    verdict::{
        history::{self, Climb, STEADY},
        reading::{Doubt, Rate, Reading, Sign},
    },
};

/// Fewer censuses than this show nothing.
pub const FEWEST_CENSUSES: usize = 8;
/// With fewer than this, growth that chance could explain is not yet known to be chance.
const ENOUGH_CENSUSES: usize = 16;
/// A gain of fewer blocks than this, or of fewer sampled ones, happens by chance in some type or
/// other. It counts only if it comes to this many bytes.
pub const FEWEST_BLOCKS: (f64, f64) = (14.0, (1 << 20) as f64);
/// Where blocks come and go, growth is this many standard deviations of that; or its rate is known
/// to this share of itself, as in a pool of a fixed size.
const DEVIATIONS: f64 = 5.0;
const SMOOTH: f64 = 0.15;
/// A long series is also read over this last share of it, if that is this many seconds, so that a
/// leak that starts late is not diluted.
const LATELY: (f64, f64) = (0.04, 300.0);
/// Blocks are being replaced if less than this share of those settled halfway are still there.
const KEPT: f64 = 0.75;
/// What settled blocks show must lie within this many times the uncertainty of the exact count.
const AGREES: f64 = 1.5;
/// New blocks that stay only replace the first ones if those fell by this share of them.
const REPLACED: f64 = 0.25;
/// A type that once fell by this share of its peak is known to give memory back.
const GIVES_BACK: f64 = 0.25;

pub fn read(setting: &Setting, track: &Track) -> Reading {
    let count = setting.times.len();
    if count < FEWEST_CENSUSES {
        let reason = match count {
            1 => "one census cannot show whether it grows".to_owned(),
            _ => format!("{count} censuses are too few; it takes {FEWEST_CENSUSES}"),
        };
        return Reading::new(Sign::Unseen, reason);
    }
    let points = setting.points(track, |level| level.bytes);
    if track.levels.iter().all(|level| level.peak == points[0].1 && level.bytes == level.peak) {
        let reason = format!("has not changed in {}", span(setting.length()));
        return Reading { rate: Rate::within(0.0, 0.0), ..Reading::new(Sign::Rests, reason) };
    }
    let climb = Climb::of(&points, setting.tick);
    let doubling = doubling::read(&climb, track, setting.resident);
    let turnover = setting.kept(track) < KEPT;
    let lately =
        (LATELY.0 * setting.length() >= LATELY.1).then(|| setting.point_at(1.0 - LATELY.0));
    let lately = lately.filter(|first| count - first >= ENOUGH_CENSUSES);
    let (mut found, mut by_chance) = (vec![piling(setting, track, &climb)], false);
    for first in [0].into_iter().chain(lately) {
        let exact = witness::growth(&points[first..], setting.tick, turnover);
        by_chance |= exact.is_some() && first == 0;
        found.push(exact.and_then(|(reading, sure)| sure.then_some(reading)));
        found.push(settled(setting, track, first, turnover));
    }
    let found = found.into_iter().flatten().filter(|it| outweighs_turnover(setting, track, it));
    let spread = |reading: &Reading| reading.rate.uncertainty.unwrap_or(f64::MAX);
    let best = found.min_by(|a, b| {
        (a.sign != Sign::Piles).cmp(&(b.sign != Sign::Piles)).then(spread(a).total_cmp(&spread(b)))
    });
    match (doubling, best) {
        (Some(doubling), _) => doubling,
        (None, Some(reading)) => qualify(setting, track, reading),
        (None, None) => resting(&points, &climb, track, by_chance),
    }
}

/// Growth in the settled blocks, if the exact count allows for it: a block that is no longer
/// written to also comes to look settled.
fn settled(setting: &Setting, track: &Track, first: usize, turnover: bool) -> Option<Reading> {
    let points = &setting.points(track, |level| level.settled)[first.max(SETTLED.into())..];
    let (reading, sure) = witness::growth(points, setting.tick, turnover)?;
    let exact = Drift::since(&setting.points(track, |level| level.bytes), reading.since)?;
    let agrees = (reading.rate.value - exact.rate).abs() <= AGREES * exact.uncertainty;
    let sampled = gain(setting, &reading) / track.grain;
    (sure && agrees && sampled >= FEWEST_BLOCKS.0).then_some(reading)
}

/// Old blocks that pile up beneath a count that swings too widely to show them.
fn piling(setting: &Setting, track: &Track, levels: &Climb) -> Option<Reading> {
    let sums = track.survivors.iter().skip(1).scan(0.0, |sum, bytes| {
        *sum += bytes;
        Some(*sum)
    });
    let ages: Vec<_> = setting.times.iter().copied().zip([0.0].into_iter().chain(sums)).collect();
    let growth = history::piling(&ages, levels, STEADY, f64::MAX)?;
    let (half, last) = (setting.point_at(0.5), track.last());
    let (piled, time) = (ages[half].1, setting.length());
    let replaced = track.levels[half].original - last.original > REPLACED * piled;
    let even = Drift::of(&ages[..=half]).is_some_and(|drift| drift.strength >= STRONG);
    let by_sampling = 2.0 * growth.rate.value * (track.grain / piled).sqrt();
    let rate = Rate {
        uncertainty: growth.rate.uncertainty.map(|it| it.hypot(by_sampling)),
        ..growth.rate
    };
    let reason = format!("its count swings, but old blocks have piled up for {}", span(time));
    (even && !replaced && levels.fall > piled && piled >= FEWEST_BLOCKS.0 * track.grain)
        .then(|| Reading { rate, since: growth.since, ..Reading::new(Sign::Piles, reason) })
}

fn gain(setting: &Setting, reading: &Reading) -> f64 {
    reading.rate.value * (setting.times[setting.times.len() - 1] - reading.since)
}

/// Where old blocks die, as many new ones come, give or take the root of their number.
fn outweighs_turnover(setting: &Setting, track: &Track, reading: &Reading) -> bool {
    let each = track.last().bytes / track.last().objects.max(1.0);
    // A sample that shows no death may still have missed what one of its blocks stands for.
    let gone = setting.gone(track).max(track.grain);
    let (gained, died) = (gain(setting, reading) / each, 2.0 * gone / each);
    let is_smooth = reading.rate.uncertainty.is_some_and(|it| it < SMOOTH * reading.rate.value);
    died < 1.0 || is_smooth || gained >= DEVIATIONS * (gained + 2.0 * died).sqrt()
}

/// Weighs what there is against growth that was found.
fn qualify(setting: &Setting, track: &Track, mut reading: Reading) -> Reading {
    let (start, last) = (setting.times.partition_point(|&time| time < reading.since), track.last());
    let gain = gain(setting, &reading);
    let blocks = gain * last.objects / last.bytes.max(1.0);
    if blocks < FEWEST_BLOCKS.0 && gain < FEWEST_BLOCKS.1 {
        let reason = format!("gained only {}", counted(blocks.ceil() as u64, "block"));
        return Reading { sign: Sign::Unseen, reason, ..reading };
    }
    // Merged points flatten the earlier teeth of a saw, so that the latest looks like new growth.
    let before = track.levels.get(setting.point_at(START_UP)..start).unwrap_or_default();
    let peak = before.iter().map(|level| level.peak).fold(0.0, f64::max);
    let low = track.levels[start.min(track.levels.len() - 1)].bytes;
    if peak - low > gain {
        let why = format!("it has held {} before, and gave that back", bytes(peak));
        match before.iter().filter(|level| level.peak - low > gain).count() {
            1 => reading.doubts.push(Doubt::Growth(why)),
            _ => {
                (reading.sign, reading.reason) =
                    (Sign::Rests, format!("{}; but {why}", reading.reason))
            }
        }
    }
    reading
}

/// `by_chance` says that it has risen, but no more than chance would have it.
fn resting(points: &[(f64, f64)], climb: &Climb, track: &Track, by_chance: bool) -> Reading {
    let (now, half) = (climb.now(), climb.now() - climb.length() / 2.0);
    let peak = track.levels.iter().map(|level| level.peak).fold(0.0, f64::max);
    let risen = climb.rises.last().map(|rise| rise.at);
    let fit = Drift::since(points, half).or(Drift::of(points)).unwrap_or_default();
    let falls = fit.high() < 0.0 && fit.strength >= STRONG / 2.0;
    let (sign, reason) = match risen {
        _ if by_chance && points.len() < ENOUGH_CENSUSES => (
            Sign::Unseen,
            format!("rose, but {} censuses can't tell that from chance", points.len()),
        ),
        _ if falls => (Sign::Rests, "is shrinking".to_owned()),
        _ if climb.fall > GIVES_BACK * peak => {
            (Sign::Rests, format!("rises and falls, and stays within {}", bytes(peak)))
        }
        _ if by_chance => (Sign::Rests, "rose by no more than its usual ups and downs".to_owned()),
        Some(at) if now - at < 2.0 * climb.tick => {
            (Sign::Rests, "rose lately, but not steadily".into())
        }
        Some(at) if climb.rises.len() > 2 => {
            (Sign::Rests, format!("grew, then levelled off {} ago", span(now - at)))
        }
        _ => {
            (Sign::Rests, format!("has not grown for {}", span(now - risen.unwrap_or(points[0].0))))
        }
    };
    let value = if falls || sign == Sign::Unseen { fit.rate } else { 0.0 };
    let rate = Rate::within(value, fit.uncertainty + (fit.rate - value).abs());
    Reading { rate, since: half, ..Reading::new(sign, reason) }
}
