//! The two witnesses to a leak: live bytes that keep rising, and old blocks that keep piling up.

use super::{
    climb::{Climb, Run},
    rate,
};
use crate::{trend::Slope, verdict::reading::Rate};

/// Growth whose second half keeps less than this of the first half's pace is levelling off.
pub const STEADY: f64 = 0.65;
/// The same where blocks are being replaced, as in a cache, and the bar is higher.
pub const VERY_STEADY: f64 = 0.85;
/// Above this pace, the first half was no growth at all: the run really began later.
const SUDDEN: f64 = 8.0;
/// Growth must outweigh by this much the most that the site ever gave back.
pub const OVER_FALL: f64 = 1.5;
/// A leak must last this share of the history, or rise `MANY_RISES` times.
const LEAST_SHARE: f64 = 1.0 / 6.0;
const MANY_RISES: usize = 24;
/// A run that has lately made less than this share of its usual gain has paused.
pub const PAUSED: f64 = 0.2;
/// Blocks count as old once they have outlived this share of the history.
const OLD: f64 = 0.3;
/// The tail of any curve looks straight, so a short run must follow a stretch as long that gained
/// less than this share of it.
const FRESH: f64 = 0.5;
/// Merged intervals flatten a long cycle's earlier peaks, so that its latest climb looks new. Where
/// blocks are replaced, a run's last quarter may therefore hold no more than this share of its gain.
const BUNCHED: f64 = 0.6;
/// A level that wanders sets a few new records by chance, but only small ones. A run must add this
/// share of the live bytes (more where blocks are replaced), or else rise this often.
const MATERIAL: f64 = 0.2;
const MATERIAL_WITH_TURNOVER: f64 = 0.3;
const MATERIAL_RISES: usize = 10;
/// Fewer regular bursts than this, which make this share of the live bytes, say little about pace:
/// the last may not even be over.
const FEW_BURSTS: (usize, f64) = (8, 0.45);
/// With only this many rises, chance is ruled out by a gain of this many times the deepest fall.
const FEW_RISES: (usize, f64) = (4, 10.0);
/// Old blocks must pile up over this share of their history, in this many steps: the survivors of
/// a batch or a cache come from only a part of it.
const PILING: (f64, usize) = (0.7, 7);
/// Rises are a habit if no pause takes this share of their time, or if the longest is at most this
/// many times the next.
const HABIT: (f64, f64) = (0.2, 3.0);
/// Two or three rises are a habit only if none has more than this share of the gain, and two only
/// with this many live blocks.
const EVEN: (f64, f64) = (0.8, 8.0);
/// Pauses within this factor of each other are a period.
const PERIODIC: f64 = 1.5;
/// Live bytes that have lately moved by less than this share of a run's gain contradict it.
const STILL: f64 = 0.5;
/// Growth is called stepwise if it waits for this share of its time, this many ticks at a go.
const STEPWISE: (f64, f64) = (0.6, 2.5);

/// Growth that has gone on steadily until now.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub since: f64,
    pub rate: Rate,
    /// Whether it comes in bursts, and how far apart.
    pub period: Option<f64>,
}

/// The longest stretch, up to now, over which live bytes rose steadily. `turnover` raises the bar,
/// for a site whose blocks replace each other as a cache's do.
pub fn rising(climb: &Climb, turnover: bool, blocks: f64) -> Option<Growth> {
    let (now, length) = (climb.now(), climb.length());
    let level = climb.points[climb.points.len() - 1].1;
    let fits = |run: &Run| {
        let (span, rises, share) =
            (now - run.start + climb.tick, run.rises.len(), run.gain / level);
        let fresh =
            || climb.gain(run.start - span, run.start - climb.tick / 2.0) < FRESH * run.gain;
        let lasting = span >= LEAST_SHARE * length || (rises >= MANY_RISES && !turnover);
        let spread = || !turnover || climb.gain(now - span / 4.0, now) < BUNCHED * run.gain;
        let material = match turnover {
            true => share >= MATERIAL_WITH_TURNOVER,
            false => share >= MATERIAL || rises >= MATERIAL_RISES,
        };
        let few_bursts = rises < FEW_BURSTS.0 && share > FEW_BURSTS.1 && is_periodic(run);
        let pace = if turnover {
            VERY_STEADY
        } else if few_bursts {
            STEADY / 2.0
        } else {
            STEADY
        };
        (span >= length / 2.0 || (lasting && fresh()))
            && material
            && run.gain > OVER_FALL * climb.fall
            && (rises > FEW_RISES.0 || run.gain > FEW_RISES.1 * climb.fall)
            && (pace..=SUDDEN).contains(&run.pace())
            && spread()
            && recurs(run, span, blocks)
            && run.stalled_since(now, 0.0, PAUSED).is_none()
    };
    runs(climb).find(fits).map(|run| growth(climb, &run))
}

/// Growth in old blocks, which shows a leak even beneath live bytes that swing widely. The numbers
/// that survive from earlier and from later may differ by the factor `pace`.
///
/// `ages` gives, for each time, the live bytes that were allocated by then.
pub fn piling(ages: &[(f64, f64)], levels: &Climb, pace: f64, blocks: f64) -> Option<Growth> {
    let old = ages.partition_point(|point| point.0 <= levels.now() - OLD * levels.length()).max(1);
    let climb = Climb::of(&ages[..old], levels.tick);
    let fits = |run: &Run| {
        let span = climb.now() - run.start + climb.tick;
        let allowed = |slope: Slope| slope.rate + slope.uncertainty >= run.rate;
        span >= PILING.0 * climb.length()
            && run.rises.len() >= PILING.1
            // Where the young far outnumber the old, blocks are dying of age.
            && (pace..=1.0 / pace).contains(&run.pace())
            && recurs(run, span, blocks)
            && run.stalled_since(climb.now(), 0.0, PAUSED).is_none()
            && !stands_still(&ages[old - 1..], run, false)
            && !stands_still(&levels.points, run, true)
            && (levels.fall > run.gain || levels.slope_since(levels.now() - levels.length() / 2.0).is_none_or(allowed))
    };
    runs(&climb).find(fits).map(|run| growth(&climb, &run))
}

fn runs(climb: &Climb) -> impl Iterator<Item = Run> {
    (0..climb.rises.len().saturating_sub(2)).map(|first| climb.run(first))
}

/// Whether the rises are a habit, and not one or two events.
fn recurs(run: &Run, span: f64, blocks: f64) -> bool {
    let pauses = run.pauses();
    let pause = |rank: usize| pauses.get(rank).copied().unwrap_or(0.0);
    match run.rises.len() {
        4.. => pause(0) <= HABIT.0 * span || pause(0) <= HABIT.1 * pause(1),
        count => {
            let even = run.rises.iter().all(|rise| rise.gain <= EVEN.0 * run.gain);
            even && is_periodic(run) && (count == 3 || blocks >= EVEN.1)
        }
    }
}

fn is_periodic(run: &Run) -> bool {
    matches!(run.pauses()[..], [longest, next, ..] if next > longest / PERIODIC)
}

/// Whether the series has a stretch (at its end, if `lately`) too flat for the run to be going on.
fn stands_still(points: &[(f64, f64)], run: &Run, lately: bool) -> bool {
    let (patience, share) = (run.patience(), if lately { STILL } else { PAUSED });
    let flat_until = |end: usize| {
        let (mut low, mut high) = (f64::MAX, f64::MIN);
        points[..=end].iter().rev().any(|&(at, bytes)| {
            (low, high) = (low.min(bytes), high.max(bytes));
            let time = points[end].0 - at;
            time >= patience && high - low < share * run.rate * time
        })
    };
    (if lately { points.len() - 1 } else { 0 }..points.len()).any(flat_until)
}

fn growth(climb: &Climb, run: &Run) -> Growth {
    let pauses = run.pauses();
    let waiting = pauses.iter().sum::<f64>() > STEPWISE.0 * (climb.now() - run.start);
    let period = pauses
        .get(pauses.len() / 2)
        .copied()
        .filter(|&pause| waiting && climb.fall == 0.0 && pause > STEPWISE.1 * climb.tick);
    Growth { since: run.start, rate: rate::of(climb, run), period }
}
