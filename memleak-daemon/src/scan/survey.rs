//! The pointer graph of a target, with what is reached, what is lost, and what is in doubt.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{
    confirm::confirm,
    graph::{Graph, edges::Node, reach::Reach, roots},
    names::{self, Names},
    process::{Pause, Thread},
    progress::Progress,
    reading::Reading,
    source::{Options, Source, Untraced},
    suspects::{self, Kin},
};
use crate::{
    model::{Site, scan::TargetState, wrapper::is_allocator},
    patience::errand,
    target::{
        Dump, Image, Sources,
        space::{Gone, Live},
    },
};

pub struct Survey {
    pub modules: Arc<[Image]>,
    pub sites: Vec<Site>,
    pub graph: Graph,
    /// It reaches every node but the lost ones.
    pub reach: Reach,
    /// Blocks that no pass reached, and that still cannot be called lost.
    pub unconfirmed: Vec<Node>,
    pub state: TargetState,
    pub passes: u32,
    pub paused: Option<Duration>,
    /// Whether a census was left out for lack of memory.
    pub cramped: bool,
    pub names: Names,
    /// Why debug files could not be had, a sentence each.
    pub unfetched: Vec<String>,
}

/// Gives the modules that have no DWARF what the options' folders and the environment's servers have.
/// Returns what went wrong.
pub fn fetch_debug_files(modules: &mut [Image], options: &Options) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    if let Some(mut sources) = Sources::new(options.debug_dirs.clone())? {
        let own = modules.iter_mut().filter(|it| !roots::is_runtime(it) && !is_allocator(&it.name));
        sources.complete(own, &mut |line| {
            failures.extend(line.strip_prefix("warning: ").map(str::to_owned))
        });
    }
    Ok(failures)
}

impl Survey {
    /// A single pass over a process that stands still.
    pub fn new(graph: Graph, modules: Arc<[Image]>, sites: Vec<Site>) -> Self {
        let (reach, unconfirmed, state) = (Reach::new(&graph), Vec::new(), TargetState::Paused);
        Self {
            modules,
            sites,
            graph,
            reach,
            unconfirmed,
            state,
            passes: 1,
            paused: None,
            cramped: false,
            names: Names::default(),
            unfetched: Vec::new(),
        }
    }

    /// `exit` is the threads of a process that is held as it exits.
    pub fn take(
        source: &dyn Source,
        options: &Options,
        exit: Option<&[Thread]>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let target = Live::open(source.pid(), exit.and_then(|threads| Some(threads.last()?.tid)))?;
        let folder = target.folder();
        let mut modules = errand(move || Image::all(&folder))?;
        let unfetched = fetch_debug_files(&mut modules, options)?;
        roots::check_weak(&modules, &options.weak)?;
        let mut reading = Reading::new(source, &target, modules.into(), progress)?;
        let pause =
            (options.pause && exit.is_none()).then(|| Pause::begin(target.pid)).transpose()?;
        let snapshot = reading.read(exit.or(pause.as_ref().map(|pause| &pause.threads[..])))?;
        let paused = pause.map(Pause::end).transpose()?;
        let state = match (exit, paused) {
            (Some(_), _) => TargetState::Exiting,
            (None, Some(_)) => TargetState::Paused,
            (None, None) => TargetState::Running,
        };
        let graph = reading.link(snapshot, &options.weak);
        Self { state, paused, unfetched, ..Self::new(graph, reading.modules.clone(), Vec::new()) }
            .conclude(reading, options)
    }

    pub fn of_dump(
        dump: &Dump,
        modules: Arc<[Image]>,
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        roots::check_weak(&modules, &options.weak)?;
        let source = Untraced(dump.pid());
        let mut reading = Reading::new(&source, dump, modules.clone(), progress)?;
        let snapshot = reading.read(Some(&Thread::dumped(dump, &modules)))?;
        let graph = reading.link(snapshot, &options.weak);
        Self { state: TargetState::Dumped, ..Self::new(graph, modules, Vec::new()) }
            .conclude(reading, options)
    }

    /// Gives a root to every unreached block but the lost ones, and so to all that it points to.
    fn conclude(mut self, mut reading: Reading, options: &Options) -> Result<Self> {
        let (mut lost, mut doubtful) = (suspects::unreached(&self.graph, &self.reach), Vec::new());
        match suspects::compare(&mut lost, &self.graph, reading.space) {
            Err(error) if !error.is::<Gone>() => return Err(error),
            _ => {}
        }
        let running = self.state == TargetState::Running;
        if running || self.state == TargetState::Paused && self.unsettled_threads() > 0 {
            let suspected = lost.len();
            doubtful = confirm(&mut lost, &mut reading)?;
            let (cleared, snapshot) =
                (suspected - lost.len() - doubtful.len(), &self.graph.snapshot);
            if running && reading.passes < 2 {
                doubtful.append(&mut lost);
            } else if running
                && cleared > snapshot.block_count() / 20
                && Reading::has_room_for(snapshot)
            {
                self.retake(suspected, &mut reading, options)?;
            }
        }
        // The only pointer to any of them could be on a page that was not read.
        let swapped = self.graph.snapshot.swapped_bytes() > 0;
        doubtful.extend(lost.extract_if(.., |it| swapped || it.linked && !reading.caches_read));
        let is_lost = suspects::marks(&self.graph, &lost);
        let is_doubtful = suspects::marks(&self.graph, &doubtful);
        let neither = |node: Node| !is_lost[node as usize] && !is_doubtful[node as usize];
        self.reach.adopt(&self.graph, roots::UNKNOWN, neither);
        self.doubt(&is_doubtful);
        self.doubt(&self.perhaps_in_registers());
        self.names = names::find(&self.graph, &self.reach, &self.modules);
        Ok(Self { sites: reading.sites, passes: reading.passes, cramped: reading.cramped, ..self })
    }

    /// Takes these nodes, and all that hangs from them, out of the lost.
    fn doubt(&mut self, chosen: &[bool]) {
        let before = self.reach.order.len();
        self.reach.adopt(&self.graph, roots::UNKNOWN, |node| chosen[node as usize]);
        self.unconfirmed.extend(&self.reach.order[before..]);
    }

    fn unsettled_threads(&self) -> u64 {
        self.graph.snapshot.threads.iter().filter(|it| it.may_be_allocating()).count() as u64
    }

    /// How many structures could be held in a way that the scan did not see.
    pub fn unseen_holders(&self) -> u64 {
        match self.state {
            // All of one thread's registers, and those of the others that last across a call.
            TargetState::Running => {
                let (isa, threads) = (self.graph.snapshot.isa, &self.graph.snapshot.threads);
                isa.registers + isa.preserved_registers() * threads.len().saturating_sub(1) as u64
            }
            // A block on its way out of an allocator, or back, may have no pointer to it. Nor
            // may a second, which the same call is moving to the thread's cache.
            TargetState::Dumped => 2 * self.unsettled_threads(),
            TargetState::Paused | TargetState::Exiting => 0,
        }
    }

    /// By node, whether it heads one of the largest lost structures of its type. With every block
    /// known, an object that only `main`'s registers hold would make the whole heap look lost.
    fn perhaps_in_registers(&self) -> Vec<bool> {
        let (graph, most) = (&self.graph, self.unseen_holders() as usize);
        let mut by_type = FxHashMap::<u64, Vec<(u64, Node)>>::default();
        let mut chosen = vec![false; graph.nodes.count()];
        if most == 0 || graph.snapshot.counted.blocks.is_empty() {
            return chosen;
        }
        let (heads, mut unseen) = self.reach.lost_heads(graph, |_| true);
        for head in heads {
            let mut bytes = 0;
            let enter = |node, _| std::mem::take(&mut unseen[node as usize]);
            graph.edges.search(head, enter, |node| {
                bytes += graph.nodes.span(node).end - graph.nodes.span(node).start
            });
            if let Some((Kin::Type(id), _)) = suspects::identify(graph, head).filter(|_| bytes > 0)
            {
                by_type.entry(id).or_default().push((bytes, head));
            }
        }
        for mut structures in by_type.into_values() {
            structures.sort_unstable_by_key(|&structure| Reverse(structure));
            structures.iter().take(most).for_each(|&(_, head)| chosen[head as usize] = true);
        }
        chosen
    }

    /// A pass that caught a table in mid-move explains little, so another is tried in its place.
    fn retake(&mut self, missed: usize, reading: &mut Reading, options: &Options) -> Result<()> {
        let snapshot = match reading.read(None) {
            Err(error) if error.is::<Gone>() => return Ok(()),
            other => other?,
        };
        let graph = reading.link(snapshot, &options.weak);
        let reach = Reach::new(&graph);
        if suspects::unreached(&graph, &reach).len() < missed {
            (self.graph, self.reach) = (graph, reach);
        }
        Ok(())
    }
}
