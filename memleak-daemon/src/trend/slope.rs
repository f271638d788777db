//! The slope of a series, in a way that outliers do not sway.

/// A longer series is reduced to this many medians, which also evens out its spacing.
const BINS: usize = 24;

/// A rate of change, in the series' units per second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slope {
    pub rate: f64,
    /// Half the width of the rate's 95% interval.
    pub uncertainty: f64,
}

impl Slope {
    /// The Theil-Sen slope of (seconds, value) points in time order. It needs three distinct times.
    pub fn of(points: &[(f64, f64)]) -> Option<Self> {
        let points = binned(points);
        let span = points.last()?.0 - points[0].0;
        let mut slopes = Vec::with_capacity(BINS * BINS / 2);
        for (index, early) in points.iter().enumerate() {
            let later = points[index + 1..].iter().filter(|late| late.0 > early.0);
            slopes.extend(later.map(|late| (late.1 - early.1) / (late.0 - early.0)));
        }
        if slopes.len() < 3 {
            return None;
        }
        let rate = median(&mut slopes);
        let residuals = points.iter().map(|(time, value)| value - rate * time).collect();
        Some(Self { rate, uncertainty: drift(residuals) / span })
    }

    /// Whether the whole 95% interval lies above zero.
    pub fn is_rising(&self) -> bool {
        self.rate > self.uncertainty
    }
}

/// How far, at 95%, noise like these residuals could tilt a line from end to end.
fn drift(mut residuals: Vec<f64>) -> f64 {
    let count = residuals.len() as f64;
    let centre = median(&mut residuals.clone());
    let mut sizes: Vec<_> = residuals.iter().map(|value| (value - centre).abs()).collect();
    let bound = 5.0 * median(&mut sizes);
    residuals.iter_mut().for_each(|value| *value = (*value - centre).clamp(-bound, bound));
    let power: f64 = residuals.iter().map(|value| value * value).sum();
    if power == 0.0 {
        return 0.0;
    }
    // Independent errors average out; those of a random walk, which live bytes often are, do not.
    let correlation = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / power;
    let (independent, walk) = ((12.0 / count).sqrt(), 5.5);
    let factor = independent + (walk - independent) * (correlation / 0.6).clamp(0.0, 1.0);
    let student = 2.0 + 8.0 / (count - 2.0).powi(2) + 2.0 / (count - 2.0);
    student * factor * (power / (count - 2.0)).sqrt()
}

fn binned(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    if points.len() <= BINS {
        return points.to_vec();
    }
    let (start, end) = (points[0].0, points[points.len() - 1].0);
    let bin = |time: f64| (((time - start) / (end - start) * BINS as f64) as usize).min(BINS - 1);
    let mut scratch = Vec::new();
    let mut middle = |chunk: &[(f64, f64)], part: fn(&(f64, f64)) -> f64| {
        scratch.clear();
        scratch.extend(chunk.iter().map(part));
        median(&mut scratch)
    };
    points
        .chunk_by(|a, b| bin(a.0) == bin(b.0))
        .map(|chunk| (middle(chunk, |point| point.0), middle(chunk, |point| point.1)))
        .collect()
}

/// Reorders `values`, of which there is at least one.
pub fn median(values: &mut [f64]) -> f64 {
    let even = values.len().is_multiple_of(2);
    let (below, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if even { below.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) } else { upper }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(count: usize, mut value: impl FnMut(f64) -> f64) -> Vec<(f64, f64)> {
        (0..count).map(|time| (time as f64, value(time as f64))).collect()
    }

    #[test]
    fn outliers_do_not_sway_a_line() {
        for count in [10, 40, 1000] {
            let points = series(count, |time| if time % 9.0 == 8.0 { 1e9 } else { 100.0 * time });
            let slope = Slope::of(&points).unwrap();
            assert!((slope.rate - 100.0).abs() < 2.0 && slope.is_rising(), "{count}: {slope:?}");
        }
    }

    #[test]
    fn too_few_times_give_no_slope() {
        assert_eq!(Slope::of(&[]), None);
        assert_eq!(Slope::of(&[(0.0, 1.0), (1.0, 2.0)]), None);
        assert_eq!(Slope::of(&[(1.0, 1.0); 50]), None);
    }

    #[test]
    fn the_interval_covers_the_truth_for_noise_and_for_a_random_walk() {
        let mut rng = fastrand::Rng::with_seed(1);
        for memory in [0.0, 1.0] {
            let covers = |_: &u32| {
                let mut noise = 0.0;
                let points = series(40, |time| {
                    noise = memory * noise + rng.f64() - 0.5;
                    3.0 * time + noise
                });
                let slope = Slope::of(&points).unwrap();
                (slope.rate - 3.0).abs() <= slope.uncertainty
            };
            let covered = (0..1000).filter(covers).count();
            assert!(covered >= 900, "{covered} of 1000 with memory {memory}");
        }
    }
}
