//! Traces seeded workloads on a simulated machine, and scores the reports.

use std::ops::Range;

use memleak_daemon::model::{Process, SECOND, Verdict};

use super::{
    machine::{self, Conditions, INTERVAL},
    workloads::{LENGTH, Load, WORKLOADS, Workload},
};

/// The rules were tuned on seeds below these.
pub const HELD_OUT: Range<u64> = 1_000_000..1_003_600;

pub struct Outcome {
    pub workload: &'static Workload,
    /// It has one site.
    pub process: Process,
    /// The bytes that it really leaks in a second.
    pub rate: f64,
}

pub fn simulate(seed: u64, windowed: bool) -> Outcome {
    let workload = &WORKLOADS[seed as usize % WORKLOADS.len()];
    let mut load = Load::new(seed);
    (workload.run)(&mut load);
    let mut conditions = Conditions::default();
    if windowed {
        conditions.stall = load.scale(0.05, 0.95);
        [conditions.paced_by_work, conditions.alike, conditions.scribbles] =
            [(); 3].map(|()| load.rng.bool());
    } else if load.rng.u32(..4) == 0 {
        // A quarter are sampled by bytes, with 40 to 400 samples in what the site typically holds.
        let bytes_at = |time: f64| {
            let live = load.blocks.iter().filter(|block| block.born <= time && time < block.dies);
            live.map(|block| block.size as f64).sum::<f64>()
        };
        let held = bytes_at(LENGTH).max(bytes_at(LENGTH / 2.0));
        conditions.sample_interval = (held / load.scale(40.0, 400.0)) as u64;
    }
    let rate = load.rate * SECOND as f64 / INTERVAL as f64;
    Outcome { workload, process: machine::trace(&load, conditions, seed), rate }
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        self.process.trend.verdict
    }

    /// Whether the rate of a real leak that was found is as stated: within its interval, or at least
    /// its lower bound.
    pub fn rate_holds(&self) -> Option<bool> {
        let site = &self.process.sites[0];
        let error = site.growth_bytes_per_second - self.rate;
        let holds = match site.trend.growth_uncertainty_bytes_per_second {
            Some(width) => error.abs() <= width,
            None => site.trend.growth_is_lower_bound && error <= 0.0,
        };
        (self.workload.leaks && site.verdict <= Verdict::Suspect).then_some(holds)
    }
}

/// Each is a share, from 0 to 1.
#[derive(Debug)]
pub struct Score {
    /// Of `leaking`.
    pub precision: f64,
    pub recall: f64,
    /// Of the leaks: those that are at least `suspect`, and those called `stable`.
    pub noticed: f64,
    pub called_stable: f64,
    /// Of the leaks' stated rates: those that hold the truth, and those that are only lower bounds.
    pub rates_hold: f64,
    pub lower_bounds: f64,
}

pub fn score(outcomes: &[Outcome]) -> Score {
    let share = |of: fn(&Outcome) -> bool, that: fn(&Outcome) -> bool| {
        let all = outcomes.iter().filter(|outcome| of(outcome));
        all.clone().filter(|outcome| that(outcome)).count() as f64 / all.count() as f64
    };
    let leaks = |it: &Outcome| it.workload.leaks;
    let leaking = |it: &Outcome| it.verdict() == Verdict::Leaking;
    let has_rate = |it: &Outcome| it.rate_holds().is_some();
    Score {
        precision: share(leaking, leaks),
        recall: share(leaks, leaking),
        noticed: share(leaks, |it| it.verdict() <= Verdict::Suspect),
        called_stable: share(leaks, |it| it.verdict() == Verdict::Stable),
        rates_hold: share(has_rate, |it| it.rate_holds() == Some(true)),
        lower_bounds: share(has_rate, |it| it.process.sites[0].trend.growth_is_lower_bound),
    }
}

/// The precision, and so the recall, of taking the sites with the most live bytes, told how many leak.
pub fn baseline(outcomes: &[Outcome]) -> f64 {
    let leaks = |outcomes: &[&Outcome]| outcomes.iter().filter(|it| it.workload.leaks).count();
    let mut ranked: Vec<_> = outcomes.iter().collect();
    ranked.sort_by_key(|outcome| std::cmp::Reverse(outcome.process.live_bytes));
    leaks(&ranked[..leaks(&ranked)]) as f64 / leaks(&ranked) as f64
}
