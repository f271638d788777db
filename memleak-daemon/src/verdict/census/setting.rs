//! The times of a series, by which each of its tracks is read.

use crate::heap::series::{Level, SETTLED, Track};

pub struct Setting {
    pub times: Vec<f64>,
    pub tick: f64,
    /// The rate at which the process's memory grows, if it does.
    pub resident: Option<f64>,
}

impl Setting {
    pub fn points(&self, track: &Track, figure: fn(&Level) -> f64) -> Vec<(f64, f64)> {
        self.times.iter().copied().zip(track.levels.iter().map(figure)).collect()
    }

    pub fn length(&self) -> f64 {
        self.times[self.times.len() - 1] - self.times[0]
    }

    /// The first point that lies this share of the way through.
    pub fn point_at(&self, share: f64) -> usize {
        let time = self.times[0] + share * self.length();
        self.times.partition_point(|&at| at < time).min(self.times.len() - 1)
    }

    /// The bytes that were settled halfway, and how many of them have gone since.
    fn settled_and_gone(&self, track: &Track) -> (f64, f64) {
        let half = self.point_at(0.5);
        let born = (half + 2).saturating_sub(SETTLED.into()).max(1);
        let settled = track.levels[half].settled;
        (settled, (settled - track.survivors[..born].iter().sum::<f64>()).max(0.0))
    }

    pub fn gone(&self, track: &Track) -> f64 {
        self.settled_and_gone(track).1
    }

    /// The share of them that are still there.
    pub fn kept(&self, track: &Track) -> f64 {
        let (settled, gone) = self.settled_and_gone(track);
        1.0 - gone / settled.max(1.0)
    }
}
