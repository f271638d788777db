//! Seeded simulations of heaps, from their blocks to the process's verdict.

mod cases;
mod process;
mod workloads;

use std::time::Duration;

use fastrand::Rng;
use workloads::Workload;

use crate::{
    heap::{
        fixture::MockHeap,
        series::{Ages, Series},
    },
    model::Process,
    trend::{History, Resident},
    verdict::{self, Censuses, Coverage, Evidence, Losses},
};

#[derive(Default)]
struct Run {
    heap: MockHeap,
    series: Series,
    ages: Ages,
    resident: Vec<Resident>,
    /// Of each type's blocks, at most this many are followed; all, if it is zero.
    sampled: usize,
}

impl Run {
    /// Takes censuses about `step` seconds apart.
    fn go(mut self, mut workload: Workload, seed: u64, censuses: u32, step: f64) -> Self {
        let (mut rng, mut before) = (Rng::with_seed(seed), 0.0);
        for nth in 0..censuses {
            let now = step * (f64::from(nth) + if nth > 0 { 0.1 * rng.f64() } else { 0.0 });
            workload(&mut self.heap, &mut rng, now, now - before);
            let census =
                self.heap.census(if self.sampled == 0 { usize::MAX } else { self.sampled });
            self.series.record(&census, (now * 1e9) as u64, 0.0, &mut self.ages);
            before = now;
        }
        self
    }

    fn judge(&self, mut process: Process, losses: Losses) -> Process {
        process.duration_seconds = *self.series.times().last().unwrap_or(&0.0);
        let now = (process.duration_seconds * 1e9) as u64;
        let evidence = Evidence {
            sites: Vec::new(),
            callers: Vec::new(),
            innermost: Vec::new(),
            history: &History::new(Duration::from_secs(1)).courses(0, now, 0),
            windows: None,
            hunt: None,
            resident: &self.resident,
            coverage: Coverage::default(),
            census: Some(Censuses { series: &self.series, losses }),
        };
        let sites = std::mem::take(&mut process.sites);
        verdict::judge(&evidence).enter(&mut process);
        process.sites = sites;
        verdict::conclude(&mut process);
        process
    }

    fn report(&self) -> Process {
        self.judge(Process { census_only: true, ..Process::default() }, Losses::default())
    }
}
