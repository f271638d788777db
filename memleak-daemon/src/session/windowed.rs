//! A session's side of windowed tracing: weights, fingerprints, and the verdicts that result.

use std::{
    io::IoSliceMut,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use nix::{
    errno::Errno,
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{Session, meter::Meter};
use crate::{
    ledger::Block,
    memory::read_resident,
    model::{Kind, Nanos, Process, Site, Verdict},
    units,
    window::{self, Horizon, LEAST_MOMENTS, LEAST_SECONDS, PRINT_BYTES, Survivors, Witness},
};

/// The most blocks that one system call reads.
const BATCH: usize = 256;
/// How much slower than its untraced self a target can be in a window.
const GREATEST_SLOWDOWN: f64 = 1000.0;

/// The start of the current window, which also stands for the gap before it.
#[derive(Default)]
pub(super) struct Opening {
    until: AtomicU64,
    weight: AtomicU64,
}

impl Opening {
    pub fn begin(&self, until: u64, weight: f64) {
        self.weight.store(weight.to_bits(), Relaxed);
        self.until.store(until, Relaxed);
    }
}

pub(super) struct Windows {
    opening: Arc<Opening>,
    pub survivors: Survivors,
    pub witness: Witness,
    /// The weight of the latest allocation.
    weight: f64,
}

impl Windows {
    pub fn new(opening: Arc<Opening>) -> Self {
        Self { opening, survivors: Survivors::default(), witness: Witness::default(), weight: 1.0 }
    }

    /// How many allocations one at this time, by the kernel's clock, stands for.
    pub fn weight(&mut self, time: u64) -> f64 {
        let Opening { until, weight } = &*self.opening;
        self.weight =
            if time < until.load(Relaxed) { f64::from_bits(weight.load(Relaxed)) } else { 1.0 };
        self.weight
    }

    pub fn saw_free(&mut self, address: u64, block: Option<Block>, now: Nanos) {
        match block {
            _ if self.survivors.is_idle() => {}
            Some(block) => self.survivors.saw_death(address, &block, now, self.weight),
            None => self.survivors.saw_unknown_free(address),
        }
    }

    pub fn saw_allocation(&mut self, address: u64, replaced: Option<Block>, now: Nanos) {
        if !self.survivors.is_idle() {
            replaced.inspect(|block| self.survivors.saw_death(address, block, now, self.weight));
            self.survivors.saw_allocation(address);
        }
    }
}

impl Session {
    /// As a gap begins.
    pub(super) fn take_fingerprints(&self) {
        self.settle();
        {
            let books = &mut *self.books();
            window::thin(&mut books.blocks, &mut fastrand::Rng::new(), &mut books.accounts);
        }
        self.read_survivors(true);
        self.books().windows.survivors.end_window();
    }

    pub(super) fn check_survivors(&self) {
        if self.options().budget.is_some()
            && let Ok(Some(memory)) = read_resident(&self.process.task())
        {
            let (now, anonymous) = (self.now(), memory.anonymous_bytes + memory.swap_bytes);
            self.books().windows.witness.observe(now, anonymous, memory.writable_bytes);
        }
        self.read_survivors(false);
    }

    fn read_survivors(&self, just_closed: bool) {
        let now = self.now();
        let due = {
            let books = self.books();
            books.windows.survivors.due(&books.blocks, now, just_closed)
        };
        let Some(thread) = (!due.is_empty()).then(|| self.process.live_thread()).flatten() else {
            return;
        };
        let prints = match fingerprints(Pid::from_raw(thread as i32), &due) {
            Ok(prints) => prints,
            Err(Errno::ESRCH) => return,
            Err(error) => {
                self.warn(format!(
                    "no leak can be seen in windows: the process's memory can't be read ({error})"
                ));
                vec![None; due.len()]
            }
        };
        let books = &mut *self.books();
        // Memory that went with the whole process says nothing about its blocks.
        if !books.closed && !self.process.image_is_gone() && self.process.thread_runs(thread) {
            books.windows.survivors.check(
                due.into_iter().zip(prints),
                now,
                &mut books.blocks,
                &mut books.accounts,
            );
        }
    }
}

fn fingerprints(thread: Pid, blocks: &[(u64, Block)]) -> nix::Result<Vec<Option<u64>>> {
    let mut prints = Vec::with_capacity(blocks.len());
    let mut buffer = vec![0; BATCH * PRINT_BYTES as usize];
    while prints.len() < blocks.len() {
        let head = |(address, block): &(u64, Block)| RemoteIoVec {
            base: *address as usize,
            len: block.size.clamp(1, PRINT_BYTES) as usize,
        };
        let heads: Vec<_> = blocks[prints.len()..].iter().take(BATCH).map(head).collect();
        let length = match process_vm_readv(thread, &mut [IoSliceMut::new(&mut buffer)], &heads) {
            Err(Errno::EFAULT) => 0,
            other => other?,
        };
        // The read stops at the first block that is no longer mapped.
        let mut read = &buffer[..length];
        for head in heads {
            let bytes = read.split_off(..head.len);
            prints.push(bytes.map(xxh3_64));
            if bytes.is_none() {
                break;
            }
        }
    }
    Ok(prints)
}

/// Whether a gap is recent enough to mislead the trend.
pub(super) fn is_recent(gap: Option<Nanos>, now: Nanos, interval: Nanos) -> bool {
    gap.is_some_and(|gap| now.saturating_sub(gap) < (now * 3 / 4).min(20 * interval))
}

/// Replaces the heap sites' verdicts and rates with what the windows can support. `recorded` is
/// how many of each site's allocations were seen.
pub(super) fn judge_heap(
    process: &mut Process,
    (evidence, recorded): (&[Horizon], &[i64]),
    witness: &Witness,
    meter: &Meter,
) {
    let seen_long = process.duration_seconds >= LEAST_SECONDS;
    let mut mapping_growth = 0.0;
    for (site, &recorded) in
        process.sites.iter_mut().zip(recorded.iter().chain(std::iter::repeat(&0)))
    {
        if site.kind == Kind::Mmap {
            mapping_growth += site.growth_bytes_per_second;
            continue;
        }
        (site.growth_bytes_per_second, site.trend.growth_uncertainty_bytes_per_second) =
            (0.0, None);
        let is_known = seen_long
            && recorded >= LEAST_MOMENTS as i64
            && (site.live_samples as i64) * 10 < recorded;
        (site.verdict, site.trend.reason) = match is_known {
            true => (Verdict::Stable, "none of the blocks seen in windows has lasted".into()),
            false => (Verdict::Unknown, "too little of it was seen in windows".into()),
        };
    }
    let overhead = meter.overhead(None);
    let stalled = overhead.ratio / overhead.observed_ratio.max(1e-9);
    // The estimate of the stall is rough, and a descheduled target lowers it, so past a
    // quarter it sets no useful bound.
    let slowdown = if stalled < 0.25 { 1.0 / (1.0 - stalled) } else { GREATEST_SLOWDOWN };
    let findings = window::judge(evidence, witness, slowdown, mapping_growth);
    process.warnings.extend(findings.unexplained.map(|rate| {
        format!(
            "the process grows by {}/s, and the windows can't prove where. It runs slower in them, so a \
             leak on a rare path is seen seldom: trace for longer, or raise --overhead-budget",
            units::bytes(rate)
        )
    }));
    for judgement in findings.judgements {
        if let Some(site) = process.sites.get_mut(judgement.site as usize) {
            (site.verdict, site.trend.reason) = (judgement.verdict, judgement.reason);
            site.growth_bytes_per_second = judgement.bytes_per_second;
            site.trend.growth_uncertainty_bytes_per_second = Some(judgement.uncertainty);
        }
    }
    let doubtful =
        |site: &&mut Site| findings.unexplained.is_some() && site.verdict == Verdict::Stable;
    for site in process.sites.iter_mut().filter(doubtful) {
        site.verdict = Verdict::Unknown;
        site.trend.reason += "; but the process grows, and a block that is written to looks freed";
    }
}

/// A mapping that was unmapped in a gap, and whose place was taken, can't be told from a leak.
pub(super) fn doubt_mappings(process: &mut Process) {
    process.warnings.push(
        "mappings were seen only in windows, so their figures may be too high or too low".into(),
    );
    for site in process
        .sites
        .iter_mut()
        .filter(|site| site.kind == Kind::Mmap && site.verdict == Verdict::Leaking)
    {
        site.verdict = Verdict::Suspect;
        site.trend.reason += ", but unmaps between windows went unseen";
    }
}
