//! Reads a session's books out: as a report, or as a heap to scan.

use std::{
    collections::HashMap,
    time::{Duration, UNIX_EPOCH},
};

use super::{
    Session,
    books::Books,
    lock,
    tracer::{Origin, shares_the_kernels_pids},
    windowed::{self, Windows},
};
use crate::{
    ledger::SiteTotals,
    model::{Amount, Kind, ModuleFile, Nanos, Process, Site, SizeBucket, Thread},
    scan::{self, Heap},
    stack::{Named, Stack},
    trend,
};

impl Session {
    /// Symbolized, judged and sorted. Live figures count only blocks of at least `min_age`.
    pub fn report(&self, min_age: Duration) -> Process {
        self.settle();
        let (now, mut process) = (self.now(), self.outline());
        let meter = self.state().meter.clone();
        let is_recent =
            |gap| windowed::is_recent(gap, now, self.options().interval.as_nanos() as u64);

        let books = self.books();
        let (history, overflow) = (books.accounts.history.clone(), books.overflow);
        let aged = (!min_age.is_zero())
            .then(|| live_since(&books, now.saturating_sub(min_age.as_nanos() as u64)));
        let windows = is_recent(meter.heap_gap).then(|| {
            let recorded: Vec<_> =
                books.accounts.totals.0.iter().map(|site| site.allocated.samples).collect();
            let Windows { survivors, witness, .. } = &books.windows;
            (survivors.evidence(&books.blocks, books.family(), now), recorded, witness.clone())
        });
        if books.sites.overflowed() {
            process.warnings.push(
                "the table of sites is full, so newer stacks are shortened; try a smaller --depth"
                    .into(),
            );
        }
        if let count @ 1.. = books.inferred_stacks {
            process.warnings.push(format!(
                "memleak fell behind, so the outer frames of {count} allocations are inferred from \
                 earlier ones at the same place"
            ));
        }
        (process.sites, process.modules) = self.name_sites(books);
        process.warnings.extend(lock(&self.namer).warning());

        process.lost_by_reason = meter.lost_by_reason(overflow);
        process.lost_events = process.lost_by_reason.values().sum();
        (process.mode, process.overhead) = (meter.mode(), meter.overhead(self.options().budget));
        process.duration_seconds = now as f64 / 1e9;
        history.annotate(&mut process, now);
        if let Some((evidence, recorded, witness)) = windows {
            windowed::judge_heap(&mut process, (&evidence, &recorded), &witness, &meter);
        }
        if is_recent(meter.mapping_gap) {
            windowed::doubt_mappings(&mut process);
        }
        if let Some(findings) = &*lock(&self.findings) {
            findings.annotate(&mut process);
        }
        // Sites are about to be sorted, and two copies of a library give equal ids.
        let key = |site: &Site| site.frames.as_ptr();
        let aged: Option<HashMap<_, _>> =
            aged.map(|live| process.sites.iter().map(key).zip(live).collect());
        sum_up(&mut process);
        lock(&self.watch).annotate(&mut process);
        // Last, so that it changes no verdict.
        if let Some(aged) = aged {
            process.sites.iter_mut().for_each(|site| narrow(site, aged[&key(site)]));
            sum_up(&mut process);
        }
        process
    }

    /// Symbolized, in `SiteIndex` order, with no verdicts.
    pub fn sites(&self) -> Vec<Site> {
        self.name_sites(self.books()).0
    }

    pub fn heap(&self) -> Heap {
        self.settle();
        self.check_survivors();
        let (process, books) = (self.outline(), self.books());
        let meter = self.state().meter.clone();
        let saw_all = meter.saw_all() && books.overflow == 0;
        let block =
            |address, size, born, site, weight| scan::Block { address, size, born, site, weight };
        let pieces = books.ranges.iter().filter(|piece| piece.usable);
        Heap {
            pid: self.pid(),
            now: self.now(),
            mode: meter.mode(),
            whole: process.from_start && saw_all,
            allocators: process.allocators,
            blocks: books
                .blocks
                .iter()
                .chain(books.blocks.resizing().filter(|_| saw_all))
                .map(|(at, b)| block(at, b.size, b.born, b.site, b.weight))
                .collect(),
            mappings: pieces
                .map(|p| block(p.start, p.end - p.start, p.born, p.site, 1.0))
                .collect(),
            freed: if saw_all { books.blocks.freed().collect() } else { Vec::new() },
        }
    }

    fn outline(&self) -> Process {
        let state = self.state();
        Process {
            pid: self.pid(),
            comm: state.comm.clone(),
            executable: self.executable.clone(),
            allocators: state.allocators.iter().map(|family| family.name().to_owned()).collect(),
            ended: state.ended,
            started_at: self
                .started_at
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            from_start: self.origin == Origin::Launched,
            warnings: state.warnings.list(),
            ..Process::default()
        }
    }

    /// Lets go of the books before the slow part.
    fn name_sites(&self, books: std::sync::MutexGuard<Books>) -> (Vec<Site>, Vec<ModuleFile>) {
        let (stacks, modules) = (books.sites.stacks().to_vec(), books.space.modules().to_vec());
        let mut totals = books.accounts.totals.0.clone();
        drop(books);
        totals.resize_with(stacks.len(), SiteTotals::default);
        let (mut namer, knows_ids) = (lock(&self.namer), shares_the_kernels_pids());
        let named = namer.name(&stacks, &modules).iter().zip(&stacks).zip(&totals);
        let sites =
            named.map(|((named, stack), totals)| site(named, stack, totals, knows_ids)).collect();
        let modules = modules.iter().map(|module| ModuleFile {
            path: module.path.to_string_lossy().into_owned(),
            build_id: module.elf.build_id().map(str::to_owned),
        });
        (sites, modules.collect())
    }
}

/// Derives the process's figures from its sites, and puts those in report order.
fn sum_up(process: &mut Process) {
    let sum =
        |figure: fn(&Site) -> u64| process.sites.iter().map(figure).fold(0, u64::saturating_add);
    (process.live_bytes, process.live_objects) =
        (sum(|site| site.live_bytes), sum(|site| site.live_objects));
    process.sum_unreachable();
    trend::conclude(process);
}

/// By site, what was born by `latest`.
fn live_since(books: &Books, latest: Nanos) -> Vec<Amount> {
    let blocks = books.blocks.iter().map(|(_, block)| (block.site, block.born, block.amount()));
    let pieces = books.ranges.iter().filter(|piece| piece.usable);
    let pieces = pieces.map(|piece| (piece.site, piece.born, piece.amount()));
    let mut live = vec![Amount::default(); books.sites.stacks().len()];
    for (site, _, amount) in blocks.chain(pieces).filter(|&(_, born, _)| born <= latest) {
        live[site as usize] += amount;
    }
    live
}

/// Counts only this part of the site's live blocks.
fn narrow(site: &mut Site, part: Amount) {
    site.narrow_to(part.bytes.round() as u64);
    set_live(site, part);
}

fn set_live(site: &mut Site, live: Amount) {
    site.live_bytes = live.bytes.round() as u64;
    site.live_objects = live.objects.round() as u64;
    site.live_samples = live.samples.max(0) as u64;
}

/// Inside a PID namespace, the kernel's thread ids would mean nothing to the user.
fn site(named: &Named, stack: &Stack, totals: &SiteTotals, knows_ids: bool) -> Site {
    let thread = |(tid, name, objects): &(u32, [u8; 16], f64)| Thread {
        tid: knows_ids.then_some(*tid),
        name: name
            .split(|&byte| byte == 0)
            .next()
            .map(|name| String::from_utf8_lossy(name).into_owned()),
        allocated_objects: objects.round() as u64,
    };
    let others =
        Thread { allocated_objects: totals.by_other_threads.round() as u64, ..Thread::default() };
    let bucket = |&(power, objects): &(u8, f64)| SizeBucket {
        up_to_bytes: 1 << power,
        allocated_objects: objects.round() as u64,
    };
    let mut site = Site {
        id: named.id.clone(),
        kind: stack.kind,
        allocated_bytes: totals.allocated.bytes.round() as u64,
        allocated_objects: totals.allocated.objects.round() as u64,
        live_footprint_bytes: match stack.kind {
            Kind::Heap if totals.live.samples > 0 => totals.footprint,
            _ => totals.live.bytes,
        }
        .round() as u64,
        reserved_bytes: totals.reserved_bytes.max(0) as u64,
        sizes: totals.sizes.iter().map(bucket).collect(),
        threads: totals
            .threads
            .iter()
            .map(thread)
            .chain((others.allocated_objects > 0).then_some(others))
            .collect(),
        stack_complete: stack.complete,
        frames: named.frames.clone(),
        ..Site::default()
    };
    set_live(&mut site, totals.live);
    site
}
