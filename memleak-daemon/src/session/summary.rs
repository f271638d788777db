//! Reads a session's books out: as a report, or as a heap to scan.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};

use super::{counting::Counting, handle::Session, options::Origin, prints};
use crate::{
    books::{self, Beside, Outline},
    locks::lock,
    model::{Ended, Mode, ModuleFile, Overhead, Process, Site},
    patience::Stuck,
    probe::shares_the_kernels_pids,
    scan::{self, Heap, Sight, Source},
    stack::Catalogue,
    target::{Family, space::Gone, with_status},
    verdict::service::Trail,
};

impl Session {
    /// Symbolized, judged and sorted. Live figures count only blocks of at least `min_age`.
    pub fn report(&self, min_age: Duration) -> Process {
        let settled = self.settle();
        let desk = self.desk();
        let mut outline = self.outline(desk.books().overflow());
        let (statement, catalogue) =
            (desk.books().statement(&outline, min_age), desk.catalogue.clone());
        drop(desk);
        outline.blind = outline.blind.or((!settled).then(|| Stuck.to_string()));
        self.name(&catalogue, &mut outline.process);
        self.desk().record(&outline);

        let scan = lock(&self.notes.scan).clone();
        let memory = lock(&self.notes.memory).clone();
        let series = self.notes.census.get().map(Counting::series);
        let crest = self.notes.census.get().and_then(Counting::crest);
        let (census, crest) = (series.as_deref(), crest.as_deref());
        let beside = Beside { scan: scan.as_deref(), memory: Some(&memory), census, crest };
        let mut process = statement.report(outline, beside);
        // Inside a PID namespace, the kernel's thread ids would mean nothing to the user.
        if !shares_the_kernels_pids() {
            process
                .sites
                .iter_mut()
                .flat_map(|site| &mut site.threads)
                .for_each(|it| it.tid = None);
        }
        if let Some(sampler) = &self.sampler {
            sampler.report(&mut process, || self.desk().catalogue.clone());
        }
        process
    }

    /// `None` unless probes have been aimed.
    pub fn trail(&self) -> Option<Trail> {
        let now = self.status.now();
        let in_windows = self.status.lock().meter.mode() == Mode::Windowed;
        let hunt = self.desk().books().marks().evidence(now)?.of(in_windows);
        let all = self.sites();
        let named = hunt.lasting.iter().flat_map(|row| row.doubles.iter().chain([&row.site]));
        let sites =
            named.filter_map(|&index| Some((index, all.get(index as usize)?.clone()))).collect();
        Some(Trail { hunt, sites })
    }

    /// `overflow` is what the ledger had no room for.
    fn outline(&self, overflow: u64) -> Outline {
        let (now, state, terms) = (self.status.now(), self.status.lock(), &self.terms);
        let lost_by_reason = state.meter.lost_by_reason(overflow);
        let process = Process {
            pid: self.pid(),
            comm: state.comm.clone(),
            executable: terms.executable.clone(),
            allocators: state.allocators.iter().map(|family| family.name().to_owned()).collect(),
            mode: state.meter.mode(),
            ended: state.ended,
            // Before Linux 6.15, the kernel forgets the status once the parent has taken it.
            fate: state.fate.clone().map(|fate| match state.wait_status {
                Some(status) if fate.how == Ended::Exit => with_status(fate, status),
                _ => fate,
            }),
            started_at: terms
                .started_at
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            from_start: terms.origin == Origin::Launched,
            lost_events: lost_by_reason.values().sum(),
            lost_by_reason,
            warnings: state.warnings.list(),
            overhead: Overhead { aim: state.aim, ..state.meter.overhead(terms.options.budget) },
            ..Process::default()
        };
        let (gaps, glances) = (state.meter.gaps, state.glances);
        Outline { process, now, gaps, glances, blind: state.blind.clone() }
    }

    /// Gives the process its modules, and its sites with only their names.
    fn name(&self, catalogue: &Catalogue, process: &mut Process) {
        let Catalogue { stacks, modules, overflowed, inferred, .. } = catalogue;
        let mut namer = lock(&self.notes.names);
        let sites = namer.name(catalogue).iter().zip(stacks).map(|(named, stack)| Site {
            id: named.id.clone(),
            kind: stack.kind,
            stack_complete: stack.complete,
            frames: named.frames.clone(),
            ..Site::default()
        });
        let modules = modules.iter().map(|module| ModuleFile {
            path: module.path.to_string_lossy().into_owned(),
            build_id: module.elf.build_id().map(str::to_owned),
        });
        (process.sites, process.modules) = (sites.collect(), modules.collect());
        process.warnings.extend(namer.warning());
        process.warnings.extend(overflowed.then(|| {
            "the table of sites is full, so newer stacks are shortened; try a smaller --depth"
                .into()
        }));
        process.warnings.extend((*inferred > 0).then(|| {
            format!(
                "memleak fell behind, so the outer frames of {inferred} allocations are inferred \
                 from earlier ones at the same place"
            )
        }));
    }
}

impl Source for Session {
    fn pid(&self) -> u32 {
        self.pid()
    }

    fn heap(&self) -> Result<Heap> {
        ensure!(self.settle(), Stuck);
        prints::check(self);
        let (now, desk) = (self.status.now(), self.desk());
        let (books, state) = (desk.books(), self.status.lock());
        ensure!(state.ended.is_none(), Gone(self.pid()));
        let (meter, allocators) = (state.meter.clone(), state.allocators.clone());
        drop(state);
        let saw_all = meter.saw_every_block() && books.overflow() == 0;
        // Other allocators' arenas can be told from the program's mappings only if those are known.
        let knows_arenas = meter.gaps.mappings.is_none() || allocators == [Family::Glibc];
        let block =
            |address, size, born, site, weight| scan::Block { address, size, born, site, weight };
        let blocks = books.blocks().iter().chain(books.blocks().resizing().filter(|_| saw_all));
        let unrecorded = books.marks().sighted().filter(|it| books.blocks().get(it.0).is_none());
        let marked = unrecorded.map(|(at, size, born, site)| block(at, size, born, site, 1.0));
        let pieces = books.ranges().iter().filter(|piece| piece.usable);
        Ok(Heap {
            pid: self.pid(),
            now,
            mode: meter.heap_mode(),
            unbroken_since: meter.unbroken_since().map(|since| since.max(books.unweighted_since())),
            whole: self.terms.origin == Origin::Launched && saw_all && knows_arenas,
            allocators: allocators.iter().map(|family| family.name().to_owned()).collect(),
            blocks: blocks
                .map(|(at, b)| block(at, b.size, b.born, b.site, b.weight))
                .chain(marked)
                .collect(),
            mappings: pieces
                .map(|p| block(p.start, p.end - p.start, p.born, p.site, 1.0))
                .collect(),
            freed: if saw_all { books.blocks().freed().collect() } else { Vec::new() },
        })
    }

    fn sight(&self) -> Sight {
        if self.options().census { Sight::Both } else { Sight::Probes }
    }

    fn sites(&self) -> Vec<Site> {
        let desk = self.desk();
        let (catalogue, totals) = (desk.catalogue.clone(), desk.books().totals().clone());
        drop(desk);
        let mut process = Process::default();
        self.name(&catalogue, &mut process);
        process
            .sites
            .iter_mut()
            .zip(&totals.0)
            .for_each(|(site, totals)| books::fill(site, totals));
        process.sites
    }
}
