//! Tells memory that keeps growing from memory that wobbles or stepped up once. Pure.

use crate::trend::Slope;

/// The points in each window.
const POINTS: usize = 24;
/// A window says nothing with fewer.
const MIN_POINTS: usize = 8;
/// Each window is this many times as long as the one before. At 5 s a point, they span 2 minutes,
/// 16 minutes, 2 hours and 17 hours.
const STRIDE: u64 = 8;
const WINDOWS: usize = 4;

#[derive(Default)]
pub struct Footprint {
    windows: [Window; WINDOWS],
    count: u64,
}

#[derive(Default)]
struct Window {
    /// Seconds and bytes.
    points: Vec<(f64, f64)>,
    rate: Option<f64>,
    rising: bool,
}

impl Footprint {
    /// A rise of less than `min_growth` bytes is not growth.
    pub fn push(&mut self, seconds: f64, bytes: u64, min_growth: u64) {
        for (level, window) in (0..).zip(&mut self.windows) {
            if self.count.is_multiple_of(STRIDE.pow(level)) {
                window.push((seconds, bytes as f64), min_growth as f64);
            }
        }
        self.count += 1;
    }

    pub fn is_growing(&self) -> bool {
        self.windows.iter().any(|window| window.rising)
    }

    /// In bytes a second, over the shortest window that shows growth, or else the shortest of all.
    pub fn rate(&self) -> Option<f64> {
        self.windows.iter().find(|window| window.rising).unwrap_or(&self.windows[0]).rate
    }

    /// The same over the shortest window, whatever the longer ones show.
    pub fn recent_rate(&self) -> Option<f64> {
        self.windows[0].rate
    }

    /// Whether the last three points are equal.
    pub fn is_still(&self) -> bool {
        matches!(self.windows[0].points[..], [.., (_, a), (_, b), (_, c)] if a == b && b == c)
    }

    pub fn recent(&self) -> Vec<u64> {
        self.windows[0].points.iter().map(|(_, bytes)| *bytes as u64).collect()
    }
}

impl Window {
    fn push(&mut self, point: (f64, f64), min_growth: f64) {
        if self.points.len() == POINTS {
            self.points.remove(0);
        }
        self.points.reserve_exact(POINTS - self.points.len());
        self.points.push(point);
        let points = &self.points[..];
        if points.len() < MIN_POINTS {
            return;
        }
        // Most processes are idle, and there may be thousands.
        let flat = points.iter().all(|(_, bytes)| *bytes == point.1);
        self.rate = if flat { Some(0.0) } else { Slope::of(points).map(|slope| slope.rate) };
        // Peaks come and go, but only a leak lifts the troughs.
        let floors = [0, 1, 2, 3].map(|quarter| {
            let part = &points[quarter * points.len() / 4..(quarter + 1) * points.len() / 4];
            part.iter().map(|(_, bytes)| *bytes).fold(f64::MAX, f64::min)
        });
        let rise = floors[3] - floors[0];
        self.rising = rise >= min_growth
            && self.rate.is_some_and(|rate| rate > 0.0)
            && floors.windows(2).all(|pair| pair[1] - pair[0] > rise / 20.0)
            // Noise lifts four floors in a row now and then, but by little more than it falls.
            && points.windows(2).all(|pair| pair[0].1 - pair[1].1 < rise / 3.0)
            && !has_stopped(points, rise);
    }
}

/// Whether it has set no new high for much longer than its habit. The floors alone would go on
/// rising for half a window.
fn has_stopped(points: &[(f64, f64)], rise: f64) -> bool {
    let (mut high, mut pause, mut longest) = (f64::MIN, 0, 0);
    for &(_, bytes) in points {
        if bytes > high + rise / 200.0 {
            (high, pause, longest) = (bytes, 0, longest.max(pause));
        } else {
            pause += 1;
        }
    }
    pause >= 3 && pause > 2 * longest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MIB: f64 = 1_048_576.0;

    /// Whether it was growing at each of `steps` points 5 s apart, and the last rate.
    fn watch(steps: u32, mut bytes: impl FnMut(f64) -> f64) -> (Vec<bool>, f64) {
        let mut growth = Footprint::default();
        let step = |step| {
            let seconds = 5.0 * f64::from(step);
            growth.push(seconds, (100.0 * MIB + bytes(seconds)) as u64 & !4095, 256 << 10);
            growth.is_growing()
        };
        ((0..steps).map(step).collect(), growth.rate().unwrap())
    }

    #[test]
    fn a_fast_leak_shows_after_eight_points() {
        let (growing, _) = watch(50, |seconds| MIB * seconds);
        assert!(growing.iter().enumerate().all(|(step, growing)| *growing == (step >= 7)));
    }

    #[test]
    fn steps_batches_and_noise_are_not_growth() {
        assert!(!watch(3000, |time| if time > 60.0 { 500.0 * MIB } else { 0.0 }).0.contains(&true));
        assert!(!watch(3000, |time| time % 20.0 * MIB).0.contains(&true));
        let mut random = fastrand::Rng::with_seed(1);
        let (growing, _) = watch(3000, |_| 50.0 * MIB * random.f64());
        assert!(!growing.contains(&true));
    }

    #[test]
    fn a_warm_up_that_ends_stops_counting() {
        let (growing, rate) = watch(3000, |seconds| MIB * seconds.min(100.0));
        assert!(growing[15] && !growing[45..].contains(&true));
        assert_eq!(rate, 0.0);
    }

    #[test]
    fn a_cache_that_filled_for_half_a_day_stops_counting_within_three_hours() {
        let (growing, _) = watch(14_000, |seconds| 1e5 * seconds.min(12.0 * 3600.0));
        assert!(growing[12 * 720] && !growing[15 * 720..].contains(&true));
    }

    #[test]
    fn a_leak_in_hourly_steps_goes_on_counting_between_them() {
        let (growing, _) = watch(20_000, |seconds| 50.0 * MIB * (seconds / 3600.0).floor());
        assert!(!growing[8 * 720..].contains(&false));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]
        #[test]
        fn a_leak_of_any_speed_is_found_at_its_rate(power in 2.0..7.0f64) {
            let truth = 10f64.powf(power);
            let (growing, rate) = watch(1600, |seconds| truth * seconds);
            prop_assert!(growing[1599]);
            prop_assert!((rate / truth - 1.0).abs() < 0.1, "{rate} for {truth}");
        }
    }
}
