//! Describes a series of byte counts by its lasting rises.
//!
//! A series has risen when all that follows lies above all that came before its previous rise. Noise,
//! spikes and memory that is given back make no rises, whatever their size or distribution.

use crate::trend::{Slope, median};

/// A pause this many times the longest one so far means that growth has stopped. It exceeds two, the
/// factor by which the pauses of a doubling buffer lengthen.
const OVERDUE: f64 = 2.2;
/// Even the steadiest leak may rest for this share of the history, up to this many ticks.
const LULL: (f64, f64) = (0.11, 24.0);
/// And for this many ticks however short the history, since a busy machine can starve it for two.
const LEAST_LULL: f64 = 2.5;
/// No rise counts for more than this many times the third largest, so that one or two huge steps
/// neither make a trend nor hide one.
const HUGE_STEP: f64 = 4.0;
/// A pause is part of a site's habit only if the burst after it made up this share of the usual gain.
const REPAID: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Rise {
    pub at: f64,
    pub gain: f64,
    /// The time since the previous rise; zero if no point lies between them.
    pub pause: f64,
}

pub struct Climb {
    /// (seconds, bytes), without lone spikes and dips.
    pub points: Vec<(f64, f64)>,
    pub rises: Vec<Rise>,
    /// The deepest drop from an earlier peak.
    pub fall: f64,
    /// The length of a tick, in seconds.
    pub tick: f64,
}

impl Climb {
    /// `raw` has at least one point.
    pub fn of(raw: &[(f64, f64)], tick: f64) -> Self {
        let mut points = raw.to_vec();
        for (point, near) in points[1..].iter_mut().zip(raw.windows(3)) {
            point.1 = median(&mut [near[0].1, near[1].1, near[2].1]);
        }
        let mut floors: Vec<_> = points.iter().map(|point| point.1).collect();
        for index in (1..floors.len()).rev() {
            floors[index - 1] = floors[index - 1].min(floors[index]);
        }
        let (mut rises, mut fall) = (Vec::new(), 0f64);
        let (mut peak, mut bar, mut previous) = (points[0].1, points[0].1, 0);
        for (index, &(at, bytes)) in points.iter().enumerate() {
            peak = peak.max(bytes);
            fall = fall.max(peak - bytes);
            if floors[index] > bar {
                let pause = if index > previous + 1 { at - points[previous].0 } else { 0.0 };
                rises.push(Rise { at, gain: floors[index] - floors[previous], pause });
                (bar, previous) = (peak, index);
            }
        }
        Self { points, rises, fall, tick }
    }

    pub fn now(&self) -> f64 {
        self.points[self.points.len() - 1].0
    }

    pub fn length(&self) -> f64 {
        self.now() - self.points[0].0
    }

    /// The lasting gain after `from`, up to and including `to`.
    pub fn gain(&self, from: f64, to: f64) -> f64 {
        self.rises
            .iter()
            .filter(|rise| from < rise.at && rise.at <= to)
            .fold(0.0, |sum, rise| sum + rise.gain)
    }

    pub fn slope_since(&self, since: f64) -> Option<Slope> {
        Slope::of(&self.points[self.points.partition_point(|point| point.0 < since)..])
    }

    /// The rises from the `first` on, of which there must be two.
    pub fn run(&self, first: usize) -> Run {
        let mut rises = self.rises[first..].to_vec();
        let mut gains: Vec<_> = rises.iter().map(|rise| rise.gain).collect();
        gains.sort_unstable_by(|a, b| b.total_cmp(a));
        let most = gains.get(2).map_or(f64::MAX, |third| HUGE_STEP * third);
        rises.iter_mut().for_each(|rise| rise.gain = rise.gain.min(most));
        let start = rises.remove(0).at;
        let gain: f64 = rises.iter().map(|rise| rise.gain).sum();
        let rate = gain / (rises[rises.len() - 1].at - start);
        let lull = (LULL.0 * self.length()).clamp(LEAST_LULL * self.tick, LULL.1 * self.tick);
        Run { start, rises, gain, rate, lull }
    }
}

/// Successive rises. The first only sets `start`, since the time that it took is unknown.
pub struct Run {
    pub start: f64,
    pub rises: Vec<Rise>,
    pub gain: f64,
    pub rate: f64,
    lull: f64,
}

impl Run {
    /// The pauses that ended in a gain worth the wait, longest first.
    pub fn pauses(&self) -> Vec<f64> {
        let repaid = |burst: &[Rise]| {
            let (pause, gain) = (burst[0].pause, burst.iter().map(|rise| rise.gain).sum::<f64>());
            (pause > 0.0 && gain >= REPAID * self.rate * pause).then_some(pause)
        };
        let bursts = self.rises.chunk_by(|_, next| next.pause == 0.0);
        let mut pauses: Vec<_> = bursts.filter_map(repaid).collect();
        pauses.sort_unstable_by(|a, b| b.total_cmp(a));
        pauses
    }

    /// How long a wait for the next rise is still in character.
    pub fn patience(&self) -> f64 {
        (OVERDUE * self.pauses().first().unwrap_or(&0.0)).max(self.lull)
    }

    /// The earliest time since which, for at least `least` seconds up to `now`, the run has made
    /// less than `share` of its usual gain.
    pub fn stalled_since(&self, now: f64, least: f64, share: f64) -> Option<f64> {
        let least = least.max(self.patience());
        let mut left = self.gain;
        self.rises.iter().map(|rise| (rise.at, rise.gain)).find_map(|(at, gain)| {
            left -= gain;
            (now - at >= least && left < share * self.rate * (now - at)).then_some(at)
        })
    }

    /// The gain in the second half of the run's time, over that in the first.
    pub fn pace(&self) -> f64 {
        let middle = self.start.midpoint(self.rises[self.rises.len() - 1].at);
        let (mut previous, mut early) = (self.start, 0.0);
        for rise in &self.rises {
            early += rise.gain * ((middle - previous) / (rise.at - previous)).clamp(0.0, 1.0);
            previous = rise.at;
        }
        (self.gain - early) / early
    }
}
