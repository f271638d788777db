//! A session's samples of processor time: their share of the budget, their counts and their names.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use memleak_common::OWN_NAMESPACE;

use super::{core::Seat, options::Options};
use crate::{
    locks::lock,
    model::{self, Frame, SECOND, SiteIndex, cpu},
    probe::shares_the_kernels_pids,
    stack::{Catalogue, Namer, Samples, Stack},
    target::Process,
};

/// Just off 100, so that it doesn't keep step with a program's timers.
const MOST_HERTZ: f64 = 99.0;
/// What a tick costs the thread that it interrupts, in seconds, before any stack is read. Such ticks
/// may take half of the sampler's share.
const TICK: f64 = 10e-6;

pub(super) struct Sampler {
    hertz: u32,
    /// In nanoseconds, for each tick.
    allowance: u64,
    /// What finds its slot until the kernel programs know its id, if memleak is in a PID namespace.
    key: Option<u32>,
    /// Whether the key is of no use, as the process has a namespace within memleak's.
    is_nested: bool,
    counts: Mutex<Counts>,
    names: Mutex<Namer>,
}

#[derive(Clone, Default)]
struct Counts {
    /// Both by number.
    stacks: Vec<Arc<Stack>>,
    ticks: Vec<u64>,
    overflowed: bool,
    taken: u64,
    /// From the kernel programs: in nanoseconds, and then in ticks.
    spent: u64,
    lost: u64,
    in_kernel: u64,
}

impl Sampler {
    /// `None` unless the options ask for one.
    pub fn new(process: &Process, options: &Options) -> Option<Self> {
        let half = options.sampler_budget()? / 2.0;
        let hertz = (half / TICK).clamp(1.0, MOST_HERTZ) as u32;
        Some(Self {
            hertz,
            allowance: (half * SECOND as f64 / f64::from(hertz)).max(1.0) as u64,
            key: (!shares_the_kernels_pids()).then_some(process.pid() | OWN_NAMESPACE),
            is_nested: process
                .status("NSpid")
                .is_some_and(|ids| ids.split_whitespace().count() > 1),
            counts: Mutex::default(),
            names: Mutex::new(Namer::new(process)),
        })
    }

    pub fn start(&self, seat: &Seat) -> Result<()> {
        let kernel = &seat.core.kernel;
        kernel.start_clocks(self.hertz).context("cannot sample processor time; leave out --cpu")?;
        seat.target().sampler.allowance.set(self.allowance);
        self.key.map_or(Ok(()), |key| kernel.set_slot(key, Some(seat.slot)))
    }

    pub fn stop(&self, seat: &Seat) {
        self.key.inspect(|&key| _ = seat.core.kernel.set_slot(key, None));
    }

    /// Takes a stack's number among `samples`, and the ticks that it stands for.
    pub fn count(&self, samples: &Samples, stack: SiteIndex, ticks: u64) {
        let mut counts = lock(&self.counts);
        let known = counts.stacks.len();
        counts.stacks.extend_from_slice(&samples.stacks()[known..]);
        counts.ticks.resize(samples.stacks().len(), 0);
        counts.ticks[stack as usize] += ticks;
        (counts.taken, counts.overflowed) = (counts.taken + 1, samples.overflowed());
    }

    /// While the seat is still the session's.
    pub fn read_counters(&self, seat: &Seat) {
        let (mut counts, kernels) = (lock(&self.counts), &seat.target().sampler);
        (counts.spent, counts.lost) = (kernels.spent.get(), kernels.lost.get());
        counts.in_kernel = kernels.in_kernel.get();
    }

    /// `catalogue` gives one that has the modules and lines of every stack counted so far.
    pub fn report(&self, process: &mut model::Process, catalogue: impl FnOnce() -> Catalogue) {
        let Counts { stacks, ticks, overflowed, taken, spent, lost, in_kernel } =
            lock(&self.counts).clone();
        let (catalogue, mut names) = (Catalogue { stacks, ..catalogue() }, lock(&self.names));
        let named = names.name(&catalogue).iter().zip(&catalogue.stacks).zip(ticks);
        let mut all = Vec::from_iter(named.map(|((named, stack), samples)| cpu::Stack {
            samples,
            stack_complete: stack.complete,
            frames: named.frames.iter().map(|it| Frame { wrapper: false, ..it.clone() }).collect(),
        }));
        if in_kernel > 0 {
            let frames = [Frame { function: Some("[kernel]".into()), ..Frame::default() }].into();
            all.push(cpu::Stack { samples: in_kernel, stack_complete: false, frames });
        }
        all.sort_by_key(|stack| std::cmp::Reverse(stack.samples));

        let mut sampling =
            cpu::Sampling { hertz: self.hertz, taken, lost_samples: lost, overhead_ratio: 0.0 };
        let seconds = sampling.seconds(all.iter().map(|it| it.samples).sum::<u64>() + lost);
        sampling.overhead_ratio = spent as f64 / SECOND as f64 / seconds.max(f64::MIN_POSITIVE);
        // A thread loses that share only while it runs.
        let running = (seconds / process.duration_seconds).min(1.0);
        process.overhead.ratio += running * sampling.overhead_ratio;
        (process.cpu, process.cpu_sampling) = (Some(all), Some(sampling));
        process.warnings.extend((self.key.is_some() && self.is_nested).then(|| {
            "memleak and the process are in different PID namespaces, so its CPU time was sampled only \
             once it had hit a probe; run memleak in the host's namespace, or in the process's"
                .into()
        }));
        process.warnings.extend(overflowed.then(|| {
            "the table of sampled stacks is full, so newer ones are shortened; try a smaller --depth"
                .into()
        }));
    }
}
