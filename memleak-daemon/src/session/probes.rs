//! A process's probes, by module and group.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use memleak_common::{Group, Op};

use super::{core::Seat, orders::Points};
use crate::{
    locks::lock,
    patience::{Stuck, errand},
    probe::{LinkKind, Links, OWN_SLOT, Scope},
    target::{Family, Module, Probe, Process, Survey, survey_after},
};

/// The most modules probed in one process.
const MAX_PROBED_MODULES: usize = 16;

pub(super) struct Probes {
    seat: Seat,
    process: Arc<Process>,
    placed: Mutex<Placed>,
}

#[derive(Default)]
struct Placed {
    modules: Vec<Arc<Module>>,
    latest_survey: Arc<Survey>,
    /// A survey has hung, and any other would too.
    stuck: bool,
    /// By [`Group`]; `None` while it is out.
    links: [Option<Links>; 2],
    /// The thread by which the kernel finds the process's memory.
    anchor: u32,
    /// It is exiting along with all the others, so no call can go unseen.
    all_exit: bool,
}

impl Probes {
    pub fn new(seat: Seat, process: Arc<Process>) -> Self {
        Self { seat, process, placed: Mutex::default() }
    }

    fn link(
        &self,
        links: &mut Links,
        scope: Scope,
        modules: &[Arc<Module>],
        wanted: impl Fn(Op) -> bool,
    ) -> Result<()> {
        for module in modules {
            let probes: Vec<_> =
                module.plan.probes.iter().filter(|probe| wanted(probe.op)).collect();
            let added = links.add(&self.seat.core.kernel, scope, &module.elf.handle(), &probes);
            added.with_context(|| {
                format!("the kernel refused a probe in {}", module.path.display())
            })?;
        }
        Ok(())
    }

    fn scope(&self, thread: u32) -> Scope {
        Scope { slot: self.seat.slot, pid: self.process.pid(), thread }
    }

    /// Looks at the files that have been mapped since the last look.
    pub fn survey(&self) -> Result<Arc<Survey>> {
        let placed = lock(&self.placed);
        let (process, earlier) = (self.process.clone(), placed.latest_survey.clone());
        anyhow::ensure!(!placed.stuck, Stuck);
        drop(placed);
        let survey = errand(move || Arc::new(survey_after(&process, &earlier)));
        let placed = &mut *lock(&self.placed);
        placed.stuck = survey.as_ref().is_err_and(|error| error.is::<Stuck>());
        survey.inspect(|survey| placed.latest_survey = survey.clone())
    }

    /// Adds the modules that a survey found, to the groups that are in.
    pub fn adopt(&self, survey: &Arc<Survey>, warn: impl Fn(String)) -> Result<()> {
        let placed = &mut *lock(&self.placed);
        placed.latest_survey = survey.clone();
        let is_new =
            |module: &&Arc<Module>| !placed.modules.iter().any(|known| Arc::ptr_eq(known, module));
        let found =
            survey.modules.iter().filter(|module| !module.plan.probes.is_empty()).filter(is_new);
        let mut found: Vec<_> = found.cloned().collect();
        // The C library comes before any module that merely defines `malloc`.
        found.sort_by_key(|module| module.plan.families == [Family::Custom]);
        for module in found.split_off(found.len().min(MAX_PROBED_MODULES - placed.modules.len())) {
            warn(format!("too many modules have allocators, so {} is not traced", module.name));
        }
        for (&group, links) in Group::OF_ENTRIES.iter().zip(&mut placed.links) {
            if let Some(links) = links {
                self.link(links, self.scope(placed.anchor), &found, |op| op.group() == group)?;
            }
        }
        placed.modules.extend(found);
        Ok(())
    }

    /// Puts a group in. Returns the links that it had, so that it can be renewed with no gap.
    pub fn open(&self, group: Group) -> Result<Option<Links>> {
        let placed = &mut *lock(&self.placed);
        let thread = self.process.live_thread().context("the process has exited")?;
        let mut links = Links::default();
        self.link(&mut links, self.scope(thread), &placed.modules, |op| op.group() == group)?;
        // The other group still depends on the old thread, until it is renewed as well.
        if placed.links[1 - group as usize].is_none() {
            placed.anchor = thread;
        }
        Ok(placed.links[group as usize].replace(links))
    }

    /// Puts in the allocator's probes, but for those on `free`.
    pub fn sieve(&self) -> Result<Links> {
        let (modules, mut links) = (lock(&self.placed).modules.clone(), Links::default());
        let wanted = |op: Op| op.group() == Group::Heap && op != Op::Free;
        self.link(&mut links, self.scope(self.process.pid()), &modules, wanted).map(|()| links)
    }

    /// Puts in probes on the allocator's callers. The sieve still sees those that are refused.
    pub fn aim(&self, points: &Points, warn: impl Fn(String)) -> Links {
        self.link_points(self.scope(self.process.pid()), points, warn)
    }

    fn link_points(&self, scope: Scope, points: &Points, warn: impl Fn(String)) -> Links {
        let mut links = Links::default();
        for (module, probes) in points {
            let (file, probes) = (module.elf.handle(), Vec::<&Probe>::from_iter(probes));
            if let Err(error) = links.add(&self.seat.core.kernel, scope, &file, &probes)
                && self.process.thread_runs(scope.thread)
            {
                warn(format!("the kernel refused probes on the calls in {}: {error}", module.name));
            }
        }
        links
    }

    /// The same for the processes whose first allocator is in the same file.
    pub fn library(&self) -> usize {
        lock(&self.placed).modules.first().map_or(0, |module| Arc::as_ptr(module).addr())
    }

    pub fn latest_survey(&self) -> Arc<Survey> {
        lock(&self.placed).latest_survey.clone()
    }

    /// The probes come out when the links are dropped.
    pub fn take_links(&self, group: Group) -> Option<Links> {
        let links = lock(&self.placed).links[group as usize].take();
        links.map(|links| links.ordered_by_hits(self.seat.target()))
    }

    pub fn has_slow_links(&self) -> bool {
        self.seat.core.kernel.link_kind() == LinkKind::Perf
            || lock(&self.placed).anchor != self.process.pid()
    }

    /// Whether the thread that the links name has exited, while others run on.
    pub fn anchor_is_lost(&self) -> bool {
        let anchor = lock(&self.placed).anchor;
        // `all_exit` is read last, since it may be set while the threads are looked up.
        !self.process.thread_runs(anchor)
            && self.process.live_thread().is_some()
            && !lock(&self.placed).all_exit
    }

    /// `thread` is held in an exit of the whole process. The others may be held for much longer.
    pub fn exits_with_all(&self, thread: u32) {
        let placed = &mut *lock(&self.placed);
        placed.all_exit |= placed.anchor == thread;
    }

    /// Once their thread has exited, perf-event links stop at once. Others last until any link on
    /// the same code closes, whoever's it is.
    pub fn are_lost(&self) -> bool {
        self.has_slow_links() || self.survey().map_or(true, |survey| survey.unprobed)
    }

    pub fn move_anchor(&self) -> Result<()> {
        for group in Group::OF_ENTRIES {
            if lock(&self.placed).links[group as usize].is_some() {
                self.open(group)?;
            }
        }
        lock(&self.placed).anchor = self.process.live_thread().unwrap_or(self.process.pid());
        Ok(())
    }

    /// A forked child inherits the breakpoints, and a multi link leaves it to trap on them. The
    /// kernel clears them whenever a link on the same code closes, so one is made for that.
    pub fn clear_children(&self, aimed: &Points) {
        if self.has_slow_links() {
            return;
        }
        let (modules, mut links) = (lock(&self.placed).modules.clone(), Links::default());
        // No such slot exists, so the program returns at once.
        let nowhere = Scope { slot: OWN_SLOT + 1, ..self.scope(self.process.pid()) };
        let _ = self.link(&mut links, nowhere, &modules, |_| true);
        drop(self.link_points(nowhere, aimed, drop));
    }
}
