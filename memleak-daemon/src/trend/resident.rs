//! The process's real size over time, as a second witness to what tracing shows.

use super::timeline::seconds;
use crate::model::Nanos;

const MAX_POINTS: usize = 2048;

#[derive(Clone, Copy, Debug, Default)]
pub struct Resident {
    pub seconds: f64,
    /// In RAM or in swap.
    pub anonymous: f64,
    /// Address space, which shows blocks that are never touched.
    pub writable: f64,
}

#[derive(Clone, Default)]
pub struct ResidentLog {
    points: Vec<Resident>,
    /// The least seconds between points, which doubles as the series fills.
    spacing: f64,
}

impl ResidentLog {
    pub fn observe(&mut self, now: Nanos, anonymous: u64, writable: u64) {
        let seconds = seconds(now);
        if self.points.last().is_some_and(|last| seconds - last.seconds <= self.spacing) {
            return;
        }
        if self.points.len() >= MAX_POINTS {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.spacing = (seconds - self.points[0].seconds) / self.points.len() as f64;
        }
        self.points.push(Resident {
            seconds,
            anonymous: anonymous as f64,
            writable: writable as f64,
        });
    }

    /// Oldest first. The first ever is always among them.
    pub fn points(&self) -> &[Resident] {
        &self.points
    }
}
