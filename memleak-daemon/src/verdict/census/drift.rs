//! Tells a trend from chance, in a series that may both jitter and wander.
//!
//! Work in flight makes a count jitter, and the turnover of a cache makes it wander like a random
//! walk, in which trends that mean nothing are common. The series is fitted as a line plus both, for
//! each of several mixes of the two, and each mix counts by how well it fits.

use crate::verdict::reading::Rate;

/// The walk's share of the variance of one step.
const MIXES: [f64; 9] = [0.0, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.8, 1.0];
/// Live bytes are most often a pure walk, and a short series can hardly show that it is not one. So
/// that mix starts out likelier, by one plus this over the square of the steps.
const WALK_FIRST: f64 = 2000.0;
/// Censuses take time, so their moments are not exact, and no rate is known better than this.
const LEAST_ERROR: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default)]
pub struct Drift {
    pub rate: f64,
    /// Half the width of its 95% interval.
    pub uncertainty: f64,
    /// Twice the logarithm of how much likelier the series is with a trend than with none.
    pub strength: f64,
}

/// The sums of squares and products of times and values, once the noise has been whitened.
#[derive(Default)]
struct Sums {
    times: f64,
    both: f64,
    values: f64,
    /// The logarithm of the determinant of the noise's covariance.
    spread: f64,
}

impl Drift {
    /// Of (seconds, value) points at ascending times. It needs four.
    pub fn of(points: &[(f64, f64)]) -> Option<Self> {
        let steps = points.len().checked_sub(1).filter(|&steps| steps >= 3)? as f64;
        if points.iter().all(|point| point.1 == points[0].1) {
            return Some(Self::default());
        }
        let (mut with, mut without) = (f64::MAX, f64::MAX);
        let fits = MIXES.map(|mix| {
            let Sums { times, both, values, spread } = whiten(points, mix);
            let left = (values - both * both / times).max(1e-12 * values);
            with = with.min(steps * left.ln() + spread);
            without = without.min(steps * values.ln() + spread);
            let misfit = (steps - 1.0) * left.ln() + spread + times.ln()
                - if mix == 1.0 { 2.0 * (WALK_FIRST / (steps * steps)).ln_1p() } else { 0.0 };
            (misfit, both / times, left / (steps - 1.0) / times)
        });
        let best = fits.iter().map(|fit| fit.0).fold(f64::MAX, f64::min);
        let mean = |figure: &dyn Fn(f64, f64) -> f64| {
            let weights = fits.iter().map(|fit| ((best - fit.0) / 2.0).exp());
            let parts =
                weights.clone().zip(&fits).map(|(weight, fit)| weight * figure(fit.1, fit.2));
            parts.sum::<f64>() / weights.sum::<f64>()
        };
        let rate = mean(&|rate, _| rate);
        let error = mean(&|own, variance| variance + (own - rate).powi(2)).sqrt();
        let student = 2.1 + 2.0 / (steps - 1.0) + 6.0 / (steps - 1.0).powi(2);
        let uncertainty = (student * error).hypot(LEAST_ERROR * rate);
        (rate + uncertainty).is_finite().then_some(Self {
            rate,
            uncertainty,
            strength: without - with,
        })
    }

    /// The same, of the points from a time on.
    pub fn since(points: &[(f64, f64)], time: f64) -> Option<Self> {
        Self::of(&points[points.partition_point(|point| point.0 < time)..])
    }

    pub fn high(self) -> f64 {
        self.rate + self.uncertainty
    }

    pub fn as_rate(self) -> Rate {
        Rate::within(self.rate, self.uncertainty)
    }
}

/// A Kalman filter for the wandering level, run over the times and the values alike.
fn whiten(points: &[(f64, f64)], mix: f64) -> Sums {
    let step = (points[points.len() - 1].0 - points[0].0) / (points.len() - 1) as f64;
    let (jitter, mut sums) = (1.0 - mix, Sums::default());
    let (mut level, mut variance) = (points[0], jitter);
    for pair in points.windows(2) {
        variance += mix * (pair[1].0 - pair[0].0) / step;
        let (time, value, total) = (pair[1].0 - level.0, pair[1].1 - level.1, variance + jitter);
        sums.times += time * time / total;
        sums.both += time * value / total;
        sums.values += value * value / total;
        sums.spread += total.ln();
        let gain = variance / total;
        (level, variance) =
            ((level.0 + gain * time, level.1 + gain * value), variance * (1.0 - gain));
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_for_jitter_for_a_walk_and_for_what_lies_between() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, memory, jitter) in [8, 20, 48].into_iter().flat_map(|count| {
            [(0.0, 0.0), (0.7, 0.0), (0.95, 0.0), (1.0, 0.0), (1.0, 3.0)]
                .map(|it| (count, it.0, it.1))
        }) {
            let holds = |_: &u32| {
                let mut noise = 0.0;
                let point = |time: u32| {
                    noise = memory * noise + rng.f64() - 0.5;
                    (time.into(), 0.3 * f64::from(time) + noise + jitter * rng.f64())
                };
                let drift = Drift::of(&(0..count).map(point).collect::<Vec<_>>()).unwrap();
                (drift.rate - 0.3).abs() <= drift.uncertainty
            };
            let held = (0..1000).filter(holds).count();
            assert!(held >= 800, "{held} of 1000 with {count} points, {memory} and {jitter}");
        }
    }
}
