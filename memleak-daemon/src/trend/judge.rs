//! Gives a site, or several taken together, a verdict and its reason.

use super::{
    Slope,
    climb::Climb,
    record::Evidence,
    timeline::{Interval, seconds},
    witness::{self, Growth, OVER_FALL, STEADY, VERY_STEADY},
};
use crate::{
    model::{Verdict, trend::span},
    units::bytes,
};

/// Fewer closed intervals than this give no verdict.
const FEWEST_INTERVALS: usize = 4;
/// Fewer sampled blocks than this do not make a leak.
const FEWEST_SAMPLES: i64 = 8;
/// Growth is over once it has all but stopped for this share of the history, or this many ticks.
const SETTLING: (f64, f64) = (0.15, 120.0);

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub rate: f64,
    pub uncertainty: Option<f64>,
    /// When the growth began that the verdict rests on.
    pub since: f64,
    /// Whether the site kept a little now and then: too little to judge, unless others did the same.
    pub thin: bool,
}

/// Judges evidence that is laid out over the same intervals.
pub struct Judge<'a> {
    intervals: &'a [Interval],
    /// The times of `Evidence::levels`.
    pub times: Vec<f64>,
    tick: f64,
}

impl<'a> Judge<'a> {
    /// `intervals` end with the open one. `tick` is in seconds.
    pub fn new(intervals: &'a [Interval], tick: f64) -> Self {
        let times = intervals.iter().map(|interval| interval.seconds);
        Self {
            intervals,
            times: [seconds(intervals[0].start)].into_iter().chain(times).collect(),
            tick,
        }
    }

    pub fn judge(&self, evidence: &Evidence) -> Judgement {
        let levels = distinct(self.times.iter().copied().zip(evidence.levels.iter().copied()));
        let climb = Climb::of(&levels, self.tick);
        if self.intervals.len() <= FEWEST_INTERVALS {
            let gain = levels[levels.len() - 1].1 - levels[0].1;
            let rate = if climb.length() > 0.0 { gain / climb.length() } else { 0.0 };
            let reason = format!(
                "seen for {}, less than {FEWEST_INTERVALS} intervals",
                span(climb.length())
            );
            return Judgement { reason, rate, ..Judgement::default() };
        }
        let mut judgement = self
            .leak(evidence, &climb)
            .or_else(|| doubt(&climb))
            .unwrap_or_else(|| rest(evidence, &climb));
        self.discount(&mut judgement, evidence);
        let kept = climb.gain(levels[1].0, f64::MAX);
        let sparse = judgement.verdict != Verdict::Stable || climb.rises.len() < 8;
        judgement.thin =
            judgement.verdict != Verdict::Leaking && sparse && kept > 0.0 && kept >= climb.fall;
        judgement
    }

    fn leak(&self, evidence: &Evidence, climb: &Climb) -> Option<Judgement> {
        let (now, blocks) = (climb.now(), evidence.live.objects);
        if evidence.live.bytes < 1.0 || climb.rises.len() < 3 && climb.fall == 0.0 {
            return None;
        }
        let ends = [self.times[0]]
            .into_iter()
            .chain(self.intervals.iter().map(|interval| seconds(interval.end)));
        let sums = evidence.survivors.iter().scan(0.0, |sum, bytes| {
            *sum += bytes;
            Some(*sum)
        });
        let ages = distinct(ends.zip(sums));
        let halfway = |points: &[(f64, f64)]| {
            points[points.partition_point(|p| p.0 < now - climb.length() / 2.0)].1
        };
        let replaced = halfway(&ages) < 0.75 * halfway(&climb.points);
        // A lone buffer that is reallocated is no cache.
        let turnover = replaced && evidence.live.samples > 4;
        // A peak during start-up must not hide what came after it.
        let after = |share: f64| {
            let first = climb
                .points
                .partition_point(|point| point.0 < now - (1.0 - share) * climb.length());
            witness::rising(&Climb::of(&climb.points[first..], self.tick), turnover, blocks)
        };
        let lasted = |growth: &Growth| span(now - growth.since);
        let rising = witness::rising(climb, turnover, blocks)
            .or_else(|| (climb.fall > 0.0).then(|| after(0.25))?);
        if let Some(growth) = rising {
            let how = growth.period.map_or("steadily".to_owned(), |period| {
                format!("in steps about {} apart", span(period))
            });
            let what = if replaced && climb.fall < 0.1 * evidence.live.bytes {
                "as blocks were replaced by more or larger ones".to_owned()
            } else {
                format!(
                    "and {blocks:.0} of its {:.0} blocks are still live",
                    evidence.allocated_objects.max(blocks)
                )
            };
            return Some(growing(
                Verdict::Leaking,
                growth,
                format!("grew {how} for {}, {what}", lasted(&growth)),
            ));
        }
        if let Some(growth) = witness::piling(&ages, climb, STEADY, blocks) {
            let reason = format!(
                "most blocks are freed, but old ones have piled up steadily for {}",
                lasted(&growth)
            );
            return Some(growing(Verdict::Leaking, growth, reason));
        }
        if let Some(growth) =
            witness::piling(&ages, climb, STEADY * STEADY, blocks).filter(|_| replaced)
        {
            let reason = format!(
                "most blocks are freed, but old ones have piled up, unevenly, for {}",
                lasted(&growth)
            );
            return Some(growing(Verdict::Suspect, growth, reason));
        }
        let growth = (climb.fall > 0.0)
            .then(|| after(0.5))?
            .filter(|growth| now - growth.since > 0.4 * climb.length())?;
        let reason = format!(
            "grew for the last {}, but once gave back {}",
            lasted(&growth),
            bytes(climb.fall)
        );
        Some(growing(Verdict::Suspect, growth, reason))
    }

    /// Lowers a verdict that rests on few samples, or that lost events could account for.
    fn discount(&self, judgement: &mut Judgement, evidence: &Evidence) {
        let since =
            self.intervals.iter().filter(|interval| seconds(interval.end) > judgement.since);
        let (lost, recorded) = since
            .fold((0, 0), |sum, next| (sum.0 + next.lost_events, sum.1 + next.recorded_events));
        let samples = evidence.live.samples;
        let thin = samples < FEWEST_SAMPLES && evidence.live.objects > 1.1 * samples as f64 + 0.01;
        let unfreed = evidence.allocated_objects < 1.5 * evidence.live.objects;
        let (verdict, doubt) = match judgement.verdict {
            Verdict::Leaking if lost > 0 && lost.saturating_mul(4) >= samples.unsigned_abs() => {
                (Verdict::Suspect, format!("{lost} events were lost"))
            }
            Verdict::Stable if lost > recorded => {
                (Verdict::Unknown, "most events were lost".to_owned())
            }
            Verdict::Leaking if thin => {
                (Verdict::Suspect, format!("only {samples} of them were sampled"))
            }
            Verdict::Suspect | Verdict::Stable if thin && unfreed && samples < 4 => {
                (Verdict::Unknown, format!("only {samples} of its blocks were sampled"))
            }
            _ => return,
        };
        judgement.verdict = verdict;
        judgement.reason += &format!("; but {doubt}");
    }
}

/// Keeps the last of the points that share a time: a report may be made at the very tick.
fn distinct(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let points: Vec<_> = points.collect();
    points.chunk_by(|a, b| a.0 >= b.0).map(|same| same[same.len() - 1]).collect()
}

fn growing(verdict: Verdict, growth: Growth, reason: String) -> Judgement {
    let Slope { rate, uncertainty } = growth.slope;
    Judgement {
        verdict,
        reason,
        rate,
        uncertainty: Some(uncertainty),
        since: growth.since,
        thin: false,
    }
}

/// When the series stopped growing, if it has.
fn settled_since(climb: &Climb) -> Option<f64> {
    let least = (SETTLING.0 * climb.length()).min(SETTLING.1 * climb.tick);
    (climb.rises.len() > 1).then(|| climb.run(0).stalled_since(climb.now(), least, 0.1))?
}

/// Growth that is not over, yet is too new, too uneven or too much slowed to be called a leak.
fn doubt(climb: &Climb) -> Option<Judgement> {
    let now = climb.now();
    let first = climb.rises.partition_point(|rise| rise.at < now - climb.length() * 2.0 / 3.0);
    let recent = &climb.rises[first..];
    // One allocation may straddle a tick.
    let repeated = recent.len() > 2 || recent.len() == 2 && recent[1].pause > 0.0;
    if !repeated || settled_since(climb).is_some() {
        return None;
    }
    let run = climb.run(first);
    if run.gain <= OVER_FALL * climb.fall
        || run.stalled_since(now, SETTLING.0 * climb.length(), 0.1).is_some()
    {
        return None;
    }
    let why = match run.stalled_since(now, 0.0, 0.2) {
        Some(since) => format!("it has paused for {}", span(now - since)),
        None if now - run.start < climb.length() / 5.0 => "that is too short to tell".to_owned(),
        None if run.rises.len() < 4 => format!("in only {} steps", run.rises.len() + 1),
        None if climb.run(0).pace() < VERY_STEADY => {
            "ever more slowly, like a cache that is filling".to_owned()
        }
        None => "unevenly".to_owned(),
    };
    let reason = format!(
        "grew by {} in the last {}, but {why}",
        bytes(climb.gain(run.start, now)),
        span(now - run.start)
    );
    let rate = run.gain / (now - run.start);
    let uncertainty =
        climb.slope_since(run.start).map_or(rate, |fit| fit.uncertainty + (fit.rate - rate).abs());
    Some(growing(
        Verdict::Suspect,
        Growth { since: run.start, slope: Slope { rate, uncertainty }, period: None },
        reason,
    ))
}

/// A site that is not growing.
fn rest(evidence: &Evidence, climb: &Climb) -> Judgement {
    let (now, live) = (climb.now(), climb.points[climb.points.len() - 1].1);
    let peak = evidence.levels.iter().copied().fold(0.0, f64::max);
    let last_rise = climb.rises.last().map_or(climb.points[0].0, |rise| rise.at);
    let quiet = settled_since(climb).unwrap_or(last_rise);
    let all_new = evidence.survivors.iter().rev().skip(3).all(|&bytes| bytes == 0.0);
    if live > 0.0 && all_new && evidence.allocated_objects <= evidence.live.objects + 0.5 {
        return Judgement {
            reason: "its first block is too recent to judge".to_owned(),
            since: quiet,
            ..Judgement::default()
        };
    }
    let reason = match climb.rises.len() {
        _ if live == 0.0 => "every block was freed".to_owned(),
        _ if climb.fall > 0.25 * peak || all_new && climb.rises.len() < 3 => {
            format!("gives its memory back, and stays within {}", bytes(peak))
        }
        _ if now - quiet < 2.0 * climb.tick => "rose lately, but not repeatedly".to_owned(),
        0..3 => format!("has not grown for {}", span(now - quiet)),
        _ => format!("grew, then levelled off {} ago", span(now - quiet)),
    };
    // Noise has a slope too; only a clear decline is reported as a rate.
    let since = quiet.max(now - climb.length() / 2.0);
    let still = climb.points.iter().all(|point| point.0 < since || point.1 == live);
    let fit = if still { Slope::default() } else { climb.slope_since(since).unwrap_or_default() };
    let rate = if fit.rate < -2.0 * fit.uncertainty { fit.rate } else { 0.0 };
    let uncertainty = Some(fit.uncertainty + (fit.rate - rate).abs());
    Judgement {
        verdict: Verdict::Stable,
        reason,
        rate,
        uncertainty,
        since: now - climb.length() / 2.0,
        thin: false,
    }
}
