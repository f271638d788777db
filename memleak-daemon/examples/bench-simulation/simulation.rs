//! Plays seeded histories through the real `History`, and scores its verdicts.

use std::{ops::Range, time::Duration};

use memleak_daemon::{
    model::{Amount, Nanos, Process, Site, Verdict},
    trend::History,
};

use super::workloads::{LENGTH, Load, WORKLOADS, Workload};

/// The rules were tuned on seeds below these.
pub const HELD_OUT: Range<u64> = 1_000_000..1_003_600;

pub struct Outcome {
    pub workload: &'static Workload,
    pub site: Site,
    /// The rate's relative error, for steady leaks that were traced exactly.
    pub rate_error: Option<f64>,
}

pub fn simulate(seed: u64) -> Outcome {
    let workload = &WORKLOADS[seed as usize % WORKLOADS.len()];
    let mut load = Load::new(seed);
    (workload.run)(&mut load);
    let bytes_at = |load: &Load, time: f64| {
        let live = load.blocks.iter().filter(|block| block.born <= time && time < block.dies);
        live.map(|block| block.size as f64).sum::<f64>()
    };
    // A quarter are sampled by bytes, with 40 to 400 samples in what the site typically holds.
    let held = bytes_at(&load, LENGTH).max(bytes_at(&load, LENGTH / 2.0)).max(1.0);
    let sampling = (load.rng.u32(..4) == 0).then(|| held / load.scale(40.0, 400.0));

    enum Event {
        Allocated(Amount),
        Freed(Nanos, Amount),
        Tick,
    }
    let nanos = |time: f64| (time * 1e9) as Nanos;
    let end = LENGTH - load.between(0.0, 0.5);
    let mut events: Vec<_> = (1..LENGTH as u32)
        .map(|tick| (f64::from(tick) + load.between(0.0, 0.1), Event::Tick))
        .collect();
    for block in &load.blocks {
        let chance = sampling.map_or(1.0, |mean| 1.0 - (-(block.size as f64) / mean).exp());
        if load.rng.f64() < chance {
            let amount = Amount::block(block.size, 1.0 / chance);
            events.push((block.born, Event::Allocated(amount)));
            events.push((block.dies, Event::Freed(nanos(block.born), amount)));
        }
    }
    events.retain(|(time, _)| *time < end);
    events.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut history = History::new(Duration::from_secs(1));
    for (time, event) in events {
        match event {
            Event::Allocated(amount) => history.allocated(0, nanos(time), amount),
            Event::Freed(born, amount) => history.freed(0, born, amount),
            Event::Tick => history.tick(nanos(time), 0),
        }
    }
    let site = Site { live_bytes: bytes_at(&load, end) as u64, ..Site::default() };
    let mut process = Process { sites: vec![site], ..Process::default() };
    history.annotate(&mut process, nanos(end));
    let site = process.sites.remove(0);

    let leaked = load.blocks.iter().filter(|block| block.dies.is_infinite());
    let truth = leaked.map(|block| block.size as f64).sum::<f64>() / LENGTH;
    let steady = workload.name == "steady" && sampling.is_none();
    let rate_error = steady.then(|| (site.growth_bytes_per_second / truth - 1.0).abs());
    Outcome { workload, site, rate_error }
}

/// The precision and recall of the `leaking` verdict.
pub fn verdict_score(outcomes: &[Outcome]) -> (f64, f64) {
    score(outcomes, outcomes.iter().filter(|outcome| outcome.site.verdict == Verdict::Leaking))
}

/// The same for taking the sites with the most live bytes, told how many of them leak.
pub fn baseline_score(outcomes: &[Outcome]) -> (f64, f64) {
    let mut ranked: Vec<_> = outcomes.iter().collect();
    ranked.sort_by_key(|outcome| std::cmp::Reverse(outcome.site.live_bytes));
    score(outcomes, ranked.into_iter().take(leaks(outcomes.iter())))
}

fn score<'a>(all: &[Outcome], named: impl Iterator<Item = &'a Outcome> + Clone) -> (f64, f64) {
    let right = leaks(named.clone()) as f64;
    (right / named.count() as f64, right / leaks(all.iter()) as f64)
}

fn leaks<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> usize {
    outcomes.filter(|outcome| outcome.workload.leaks).count()
}

/// Ascending.
pub fn rate_errors(outcomes: &[Outcome]) -> Vec<f64> {
    let mut errors: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.rate_error).collect();
    errors.sort_by(f64::total_cmp);
    errors
}
