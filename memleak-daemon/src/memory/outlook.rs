//! Says when a memory limit will be reached. Pure.

use crate::{model::memory::Limit, trend::Slope};

const MOST_POINTS: usize = 64;

/// A limit, and the history of the memory under it, whoever takes that.
#[derive(Clone, Default)]
pub struct Outlook {
    pub limit: Option<Limit>,
    used: Vec<(f64, f64)>,
}

impl Outlook {
    pub fn note(&mut self, seconds: f64, limit: Limit) {
        if self.limit.as_ref().is_none_or(|known| known.cgroup != limit.cgroup) {
            self.used.clear();
        }
        // The machine's memory moves with all else that runs on it.
        if limit.cgroup.is_some() {
            thin_in(&mut self.used, (seconds, limit.used_bytes as f64), MOST_POINTS, |point| {
                point.0
            });
        }
        self.limit = Some(limit);
    }

    /// At the `own` rate of one process, or at that of its whole cgroup if others there grow too.
    pub fn seconds_left(&self, own: f64) -> Option<f64> {
        let shared =
            recent_slope(&self.used).filter(Slope::is_rising).map_or(0.0, |slope| slope.rate);
        self.limit.as_ref()?.seconds_left(own.max(shared))
    }
}

/// Over the later half of the history, so that warming up does not count; or all of a short one.
pub fn recent_slope(points: &[(f64, f64)]) -> Option<Slope> {
    Slope::of(&points[(points.len() / 2).min(points.len().saturating_sub(8))..])
}

/// Appends a point. Past `most`, the one whose neighbours are closest goes, and never an end.
pub fn thin_in<T>(series: &mut Vec<T>, point: T, most: usize, time: fn(&T) -> f64) {
    series.push(point);
    if series.len() > most {
        let gaps = series.windows(3).map(|near| time(&near[2]) - time(&near[0])).enumerate();
        let index = gaps.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
        series.remove(index + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_series_keeps_its_ends_and_stays_even() {
        let mut series = Vec::new();
        (0..10_000).for_each(|time| thin_in(&mut series, f64::from(time), 20, |&time| time));
        assert_eq!((series.len(), series[0], series[19]), (20, 0.0, 9999.0));
        assert!(series.windows(2).all(|pair| pair[1] - pair[0] < 1200.0), "{series:?}");
    }

    #[test]
    fn four_workers_share_one_limit() {
        let left = |cgroup: Option<&str>| {
            let mut outlook = Outlook::default();
            for second in 0..=20 {
                let (cgroup, used_bytes) = (cgroup.map(str::to_owned), 400 * second);
                outlook.note(
                    second as f64,
                    Limit { cgroup, limit_bytes: 48_000, used_bytes, ..Limit::default() },
                );
            }
            outlook.seconds_left(100.0)
        };
        assert_eq!([left(Some("/web")), left(None)], [Some(100.0), Some(400.0)]);
    }
}
