//! A service's memory as the kernel counts it, and its limit.

use std::time::Duration;

use crate::{
    memory::{Outlook, read_limit, read_proportional, recent_slope, thin_in},
    model::service::Service,
    pace::Pace,
    patience::errand,
    trend::Slope,
    watch::Seen,
};

/// Reading a process's share of its pages takes its memory map's lock, so the next read waits this
/// many times as long as one took.
const RESPITE: u32 = 500;
const MOST_POINTS: usize = 64;
/// Memory falls whenever a worker is replaced, so its trend takes this many of their lives to show.
const FEWEST_LIVES: f64 = 6.0;

pub struct Gauge {
    resident: Option<u64>,
    reads: Pace,
    /// The sum of the processes' anonymous memory. What they share is in it many times, but stays.
    anonymous: Vec<(f64, f64)>,
    outlook: Outlook,
    /// Where each has a cgroup of its own, the first of them to reach its limit.
    soonest: Option<f64>,
    /// The way to its cgroup is on a mount that hangs.
    is_stuck: bool,
}

impl Default for Gauge {
    fn default() -> Self {
        let (resident, anonymous, outlook, soonest, is_stuck) = Default::default();
        Self {
            resident,
            reads: Pace::new(RESPITE, Duration::ZERO),
            anonymous,
            outlook,
            soonest,
            is_stuck,
        }
    }
}

impl Gauge {
    /// `members` have the eldest first. If it is the `last` look, nothing is put off.
    pub fn read(&mut self, seconds: f64, members: &[&Seen], last: bool) {
        let Some(task) = members.first().and_then(|eldest| eldest.identity.task()) else { return };
        if last || self.reads.is_due() {
            let shares = members.iter().filter_map(|it| read_proportional(&it.identity.task()?));
            self.resident = self.reads.run(|| shares.reduce(u64::saturating_add)).or(self.resident);
        }
        let anonymous = members.iter().map(|it| it.listed.anonymous_bytes as f64).sum();
        thin_in(&mut self.anonymous, (seconds, anonymous), MOST_POINTS, |point| point.0);
        self.soonest =
            members.iter().filter_map(|it| it.listed.time_to_limit_seconds).reduce(f64::min);
        if members.iter().any(|it| it.listed.cgroup != members[0].listed.cgroup) {
            self.outlook = Outlook::default();
        } else if !self.is_stuck {
            let limit = errand(move || read_limit(&task).filter(|_| task.exists()));
            self.is_stuck = limit.is_err();
            limit.into_iter().flatten().for_each(|limit| self.outlook.note(seconds, limit));
        }
    }

    pub fn annotate(&self, service: &mut Service) {
        (service.resident_bytes, service.memory_limit) =
            (self.resident, self.outlook.limit.clone());
        let own =
            recent_slope(&self.anonymous).filter(Slope::is_rising).map_or(0.0, |slope| slope.rate);
        let left = if self.outlook.limit.is_some() {
            self.outlook.seconds_left(own)
        } else {
            self.soonest
        };
        let is_clear =
            service.life_seconds.is_none_or(|life| service.duration_seconds >= FEWEST_LIVES * life);
        service.time_to_limit_seconds =
            left.filter(|_| is_clear && !service.running_pids.is_empty());
    }
}
