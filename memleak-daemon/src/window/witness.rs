//! The process's real growth, as a second witness to what the windows show.

use super::SECOND;
use crate::{model::Nanos, trend::Slope};

const MAX_POINTS: usize = 2048;

/// Anonymous memory, resident or swapped, and writable address space, over time.
#[derive(Clone, Default)]
pub struct Witness {
    points: Vec<(f64, [f64; 2])>,
    /// The least seconds between points, which doubles as the series fills.
    spacing: f64,
}

impl Witness {
    pub fn observe(&mut self, now: Nanos, anonymous: u64, writable: u64) {
        let time = now as f64 / SECOND as f64;
        if self.points.last().is_some_and(|&(last, _)| time - last < self.spacing) {
            return;
        }
        if self.points.len() >= MAX_POINTS {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.spacing = (time - self.points[0].0) / self.points.len() as f64;
        }
        self.points.push((time, [anonymous as f64, writable as f64]));
    }

    /// The growth of anonymous memory over the last `seconds`.
    pub(super) fn resident(&self, seconds: f64) -> Slope {
        self.slope(seconds, 0)
    }

    /// The same for address space, which shows blocks that are never touched.
    pub(super) fn writable(&self, seconds: f64) -> Slope {
        self.slope(seconds, 1)
    }

    fn slope(&self, seconds: f64, series: usize) -> Slope {
        let since = self.points.last().map_or(0.0, |&(last, _)| last - seconds);
        let recent = self.points.iter().filter(|&&(time, _)| time >= since);
        Slope::of(&recent.map(|&(time, values)| (time, values[series])).collect::<Vec<_>>())
            .unwrap_or_default()
    }
}
