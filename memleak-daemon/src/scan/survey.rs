//! Reads the target as often as it takes to be sure of what is lost.
//!
//! A pointer that moves while memory is read can be missed. A lost block stays lost, so only what
//! every pass misses counts.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{
    Options, Progress, Source, Stage,
    graph::{Graph, edges::Node, reach::Reach, roots},
    process::{Gone, Module, Pause, Target, Thread},
    snapshot::Snapshot,
};
use crate::model::{Nanos, Site, SiteIndex, scan::TargetState};

/// So many passes in a row without a suspect turning up end the matter.
const QUIET_PASSES: u32 = 6;
/// After the second, no pass starts once confirming has taken this long.
const CONFIRMING: Duration = Duration::from_secs(1);
/// Lets a thread that was caught with a pointer in a register move on.
const BETWEEN_PASSES: Duration = Duration::from_millis(30);

pub struct Survey {
    pub modules: Vec<Module>,
    pub sites: Vec<Site>,
    pub graph: Graph,
    /// It reaches every node but the lost ones.
    pub reach: Reach,
    /// Blocks that no pass reached, and that still cannot be called lost.
    pub unconfirmed: Vec<Node>,
    pub state: TargetState,
    pub passes: u32,
    pub paused: Option<Duration>,
}

/// A block that no pass has reached yet.
#[derive(Clone, Copy)]
struct Suspect {
    address: u64,
    born: Nanos,
    site: SiteIndex,
}

impl Survey {
    /// A single pass over a process that stands still.
    pub fn new(graph: Graph, modules: Vec<Module>, sites: Vec<Site>) -> Self {
        let (reach, unconfirmed, state) = (Reach::new(&graph), Vec::new(), TargetState::Paused);
        Self { modules, sites, graph, reach, unconfirmed, state, passes: 1, paused: None }
    }

    /// `exit` is the threads of a process that is held as it exits.
    pub fn take(
        source: &dyn Source,
        options: &Options,
        exit: Option<&[Thread]>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let target =
            Target::open(source.pid(), exit.and_then(|threads| Some(threads.last()?.tid)))?;
        let modules = Module::all(&target);
        roots::check_weak(&modules, &options.weak)?;
        let pause =
            (options.pause && exit.is_none()).then(|| Pause::begin(target.pid)).transpose()?;
        let stopped = exit.or(pause.as_ref().map(|pause| &pause.threads[..]));
        let snapshot = Snapshot::take((source, &target, &modules), stopped, (1, progress))?;
        let paused = pause.map(Pause::end).transpose()?;
        let state = match (exit, paused) {
            (Some(_), _) => TargetState::Exiting,
            (None, Some(_)) => TargetState::Paused,
            (None, None) => TargetState::Running,
        };
        progress(Progress::at(Stage::Linking, 1));
        let sites = source.sites();
        let graph = Graph::new(snapshot, &modules, &sites, &options.weak);
        let mut survey = Self { state, paused, ..Self::new(graph, modules, sites) };
        let unsettled = survey.graph.snapshot.threads.iter().any(Thread::may_be_allocating);
        let mut lost = suspects(&survey.graph, &survey.reach);
        let mut doubtful = Vec::new();
        if state == TargetState::Running || state == TargetState::Paused && unsettled {
            doubtful = survey.confirm(&mut lost, (source, &target), options, progress)?;
        }
        // The only pointer to any of them could be on a page that was not read.
        if survey.graph.snapshot.swapped_bytes() > 0 {
            doubtful.append(&mut lost);
        }
        survey.conclude(&lost, &doubtful);
        Ok(survey)
    }

    /// Narrows `lost`, and returns those of them that further passes could have cleared.
    fn confirm(
        &mut self,
        lost: &mut Vec<Suspect>,
        (source, target): (&dyn Source, &Target),
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<Suspect>> {
        let (began, mut quiet, mut strays) = (Instant::now(), 0, lost.len());
        // By site: how many suspects turned up, less how many remain.
        let mut balance = FxHashMap::<SiteIndex, i64>::default();
        while !lost.is_empty()
            && quiet < QUIET_PASSES
            && (self.passes < 2 || began.elapsed() < CONFIRMING)
        {
            thread::sleep(BETWEEN_PASSES);
            let (reading, pass) = ((source, target, &self.modules[..]), self.passes + 1);
            let snapshot = match Snapshot::take(reading, None, (pass, progress)) {
                Err(error) if error.is::<Gone>() => break,
                other => other?,
            };
            self.passes = pass;
            progress(Progress::at(Stage::Linking, pass));
            let heap = &snapshot.heap;
            if heap.blocks.iter().chain(&heap.mappings).any(|b| b.site as usize >= self.sites.len())
            {
                self.sites = source.sites();
            }
            let graph = Graph::new(snapshot, &self.modules, &self.sites, &options.weak);
            let reach = Reach::new(&graph);
            quiet += 1;
            lost.retain(|suspect| match locate(&graph, suspect) {
                Some(node) if reach.has(node) => {
                    *balance.entry(suspect.site).or_default() += 1;
                    quiet = 0;
                    false
                }
                still_live => still_live.is_some(),
            });
            // A pass that caught a table in mid-move explains little, so a far better one replaces it.
            let missed = graph.blocks().filter(|(node, _)| !reach.has(*node)).count();
            if self.state == TargetState::Running && missed < strays / 2 {
                (self.graph, self.reach, strays) = (graph, reach, missed);
            }
        }
        for suspect in &*lost {
            balance.entry(suspect.site).and_modify(|balance| *balance -= 1);
        }
        let alone = self.passes < 2 && self.state == TargetState::Running;
        let restless = |site| quiet < QUIET_PASSES && balance.get(&site).is_some_and(|b| *b >= 0);
        Ok(lost.extract_if(.., |suspect| alone || restless(suspect.site)).collect())
    }

    /// Gives a root to every unreached block but the lost ones, and so to all that it points to.
    fn conclude(&mut self, lost: &[Suspect], doubtful: &[Suspect]) {
        let mut is_lost = vec![false; self.graph.nodes.count()];
        for node in lost.iter().filter_map(|suspect| locate(&self.graph, suspect)) {
            is_lost[node as usize] = true;
        }
        self.reach.adopt(&self.graph, roots::UNKNOWN, |node| !is_lost[node as usize]);
        self.unconfirmed = doubtful.iter().filter_map(|each| locate(&self.graph, each)).collect();
    }
}

fn suspects(graph: &Graph, reach: &Reach) -> Vec<Suspect> {
    let unreached = graph.blocks().filter(|(node, _)| !reach.has(*node));
    unreached.map(|(_, b)| Suspect { address: b.address, born: b.born, site: b.site }).collect()
}

fn locate(graph: &Graph, suspect: &Suspect) -> Option<Node> {
    let same = |node: &Node| graph.block(*node).is_some_and(|block| block.born == suspect.born);
    graph.nodes.find(suspect.address).filter(same)
}
