//! A process under the probes: an allocator, and the product's own sampler, governor and books.

use std::{collections::HashMap, time::Duration};

use fastrand::Rng;
use memleak_common::is_sampled;
use memleak_daemon::{
    books::{Beside, Books, Call, Entry, Meter, Outline},
    model::{Kind, Nanos, Process, SECOND, Site},
    probe::{Change, Governor, LANES},
    target::Family,
};

use super::workloads::{LENGTH, Load};

/// So a trace lasts a minute.
pub const INTERVAL: Nanos = 3 * SECOND / 2;
/// How often the keeper does its round.
const ROUND: Nanos = SECOND / 4;
/// What the governor gets of the default budget.
const BUDGET: f64 = 0.014;
/// glibc maps blocks of this size, and gives them back when they are freed.
const MAPPED: u64 = 128 << 10;
const PAGE: u64 = 4096;

#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// The mean bytes between samples, or zero.
    pub sample_interval: u64,
    /// The share of its time that the process loses while the probes are in.
    pub stall: f64,
    /// Whether the site slows down by as much, or keeps to the clock.
    pub paced_by_work: bool,
    /// Whether all its blocks hold the same bytes.
    pub alike: bool,
    /// Whether the allocator writes to a block that is freed.
    pub scribbles: bool,
}

/// Reuses the last block of a size that was freed, and keeps its high-water mark resident.
#[derive(Default)]
struct Allocator {
    free: HashMap<u64, Vec<u64>>,
    contents: HashMap<u64, u64>,
    top: u64,
    small: u64,
    peak: u64,
    mapped: u64,
}

struct Machine<'a> {
    load: &'a Load,
    conditions: Conditions,
    random: Rng,
    books: Books,
    heap: Allocator,
    /// By block.
    addresses: Vec<u64>,
    probed: bool,
}

/// The report on a minute of the load.
pub fn trace(load: &Load, conditions: Conditions, seed: u64) -> Process {
    let (books, random) = (Books::new(Duration::from_nanos(INTERVAL)), Rng::with_seed(seed));
    let (heap, addresses) = (Allocator::default(), vec![0; load.blocks.len()]);
    let mut machine = Machine { load, conditions, random, books, heap, addresses, probed: true };
    machine.enter(Entry::Allocator(Family::Glibc));
    let (meter, now) = machine.run(seed);
    let kind = if load.mapped { Kind::Mmap } else { Kind::Heap };
    let (mode, overhead) = (meter.mode(), meter.overhead(None));
    let process = Process {
        mode,
        overhead,
        sites: vec![Site { kind, ..Site::default() }],
        ..Process::default()
    };
    let outline = Outline { process, now, gaps: meter.gaps, ..Outline::default() };
    machine.books.statement(&outline, Duration::ZERO).report(outline, Beside::default())
}

impl Machine<'_> {
    fn enter(&mut self, entry: Entry) {
        self.books.apply(&entry, drop);
    }

    /// Does what a session's pilot and keeper do.
    fn run(&mut self, seed: u64) -> (Meter, Nanos) {
        let nanos = |time: f64| (time * INTERVAL as f64) as Nanos;
        let blocks = self.load.blocks.iter().enumerate();
        let calls = blocks
            .flat_map(|(nth, it)| [(nanos(it.born), false, nth), (nanos(it.dies), true, nth)]);
        let mut calls: Vec<_> = calls.collect();
        calls.sort_unstable();
        let mut calls = calls.into_iter().peekable();
        let (mut governor, mut meter) = (Governor::new(BUDGET, false, 0, seed), Meter::default());
        meter.sample_every(self.conditions.sample_interval);
        let end = nanos(LENGTH - 0.5 * self.random.f64());
        let (mut now, mut worked, mut closed_at, mut round, mut tick) = (0, 0, 0, 0, INTERVAL);
        while now < end {
            let step = governor.patience();
            let lost = if self.probed { (self.conditions.stall * step as f64) as Nanos } else { 0 };
            let work = if self.conditions.paced_by_work { step - lost } else { step };
            while let Some((at, frees, nth)) = calls.next_if(|call| call.0 < worked + work) {
                let at = now + (at - worked) * step / work;
                if frees { self.free(nth) } else { self.allocate(nth, at) }
            }
            (now, worked) = (now + step, worked + work);
            meter.advance(now, &[lost; LANES], self.probed);
            match governor.step(now, &[lost; LANES]) {
                Some(Change::Close) => {
                    (self.probed, closed_at) = (false, now);
                    self.enter(Entry::WindowClosed);
                    self.print(now, true);
                }
                Some(Change::Open) => {
                    let sample = governor.sample();
                    let weight = 1.0 + (now - closed_at) as f64 / sample.max(1) as f64;
                    self.enter(Entry::WindowOpened { until: now + sample, weight });
                    self.probed = true;
                }
                None => {}
            }
            if now >= round {
                round = now + ROUND;
                let anonymous = self.heap.peak.next_multiple_of(PAGE) + self.heap.mapped;
                self.enter(Entry::Resident { at: now, anonymous, writable: anonymous });
                self.print(now, false);
            }
            if now >= tick {
                tick += INTERVAL;
                self.enter(Entry::Tick { at: now, lost_events: 0 });
            }
        }
        (meter, now)
    }

    fn allocate(&mut self, nth: usize, at: Nanos) {
        let (size, heap) = (self.load.blocks[nth].size, &mut self.heap);
        let room = if self.load.mapped { size } else { Family::Glibc.footprint(size) };
        let address = heap.free.entry(room).or_default().pop().unwrap_or_else(|| {
            heap.top += room;
            heap.top - room + PAGE
        });
        *(if self.load.mapped || room >= MAPPED { &mut heap.mapped } else { &mut heap.small }) +=
            room;
        heap.peak = heap.peak.max(heap.small);
        heap.contents.insert(address, if self.conditions.alike { 0 } else { self.random.u64(..) });
        self.addresses[nth] = address;
        let call = Call { address, size, at, site: Some(0), ..Call::default() };
        let interval = self.conditions.sample_interval;
        if self.load.mapped {
            self.enter(Entry::Mapped(call, true));
        } else if self.probed && is_sampled(size, interval, || self.random.u32(..)) {
            self.enter(Entry::Allocated(call, interval));
        }
    }

    fn free(&mut self, nth: usize) {
        let (size, address, heap) =
            (self.load.blocks[nth].size, self.addresses[nth], &mut self.heap);
        let room = if self.load.mapped { size } else { Family::Glibc.footprint(size) };
        heap.free.entry(room).or_default().push(address);
        if self.load.mapped || room >= MAPPED {
            heap.mapped -= room;
            heap.contents.remove(&address);
        } else {
            heap.small -= room;
            heap.contents.extend(self.conditions.scribbles.then(|| (address, self.random.u64(..))));
        }
        if self.load.mapped {
            self.enter(Entry::Unmapped(address..address + size));
        } else if self.probed {
            self.enter(Entry::Freed(address));
        }
    }

    fn print(&mut self, at: Nanos, ends_window: bool) {
        let due = self.books.due(at, ends_window).into_iter();
        let prints =
            due.map(|(address, it)| (address, it.born, self.heap.contents.get(&address).copied()));
        self.enter(Entry::Printed { prints: prints.collect(), at, ends_window });
    }
}
