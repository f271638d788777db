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
    graph::{Graph, edges::Node, index::Index, reach::Reach, roots},
    process::{Pause, Thread},
    snapshot::{Reading, Snapshot},
};
use crate::{
    model::{Nanos, Site, SiteIndex, scan::TargetState},
    patience::errand,
    target::{
        Image,
        space::{Gone, Live},
    },
};

/// So many passes in a row without a suspect turning up end the matter.
const QUIET_PASSES: u32 = 6;
/// After the second, no pass starts once confirming has taken this long.
const CONFIRMING: Duration = Duration::from_secs(1);
/// Lets a thread that was caught with a pointer in a register move on.
const BETWEEN_PASSES: Duration = Duration::from_millis(30);

pub struct Survey {
    pub modules: Vec<Image>,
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
    end: u64,
    born: Nanos,
    site: SiteIndex,
}

impl Survey {
    /// A single pass over a process that stands still.
    pub fn new(graph: Graph, modules: Vec<Image>, sites: Vec<Site>) -> Self {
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
        let target = Live::open(source.pid(), exit.and_then(|threads| Some(threads.last()?.tid)))?;
        let folder = target.folder();
        let modules = errand(move || Image::all(&folder))?;
        roots::check_weak(&modules, &options.weak)?;
        let reading = Reading::new(source, &target);
        let pause =
            (options.pause && exit.is_none()).then(|| Pause::begin(target.pid)).transpose()?;
        let stopped = exit.or(pause.as_ref().map(|pause| &pause.threads[..]));
        let snapshot = Snapshot::take(&reading, &modules, stopped, (1, progress))?;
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
            let suspected = lost.len();
            doubtful = survey.confirm(&mut lost, &reading, progress)?;
            let cleared = suspected - lost.len() - doubtful.len();
            if state == TargetState::Running
                && cleared > survey.graph.snapshot.heap.blocks.len() / 20
                && survey.graph.snapshot.fits_again()
            {
                survey.retake(suspected, &reading, options, progress)?;
            }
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
        reading: &Reading,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<Suspect>> {
        let (began, mut quiet) = (Instant::now(), 0);
        // By site: how many suspects turned up, less how many remain.
        let mut balance = FxHashMap::<SiteIndex, i64>::default();
        while !lost.is_empty()
            && quiet < QUIET_PASSES
            && (self.passes < 2 || began.elapsed() < CONFIRMING)
        {
            thread::sleep(BETWEEN_PASSES);
            let Some(mut snapshot) = self.read_again(reading, progress)? else { break };
            let spans = Index::new(lost.iter().map(|each| each.address..each.end).collect());
            snapshot.narrow(|address| spans.find(address).is_some());
            let graph = Graph::new(snapshot, &self.modules, &self.sites, &[]);
            // Every other block was reachable a moment ago, or is new.
            let mut reach = Reach::new(&graph);
            let is_lost = marks(&graph, lost);
            reach.adopt(&graph, roots::UNKNOWN, |node| !is_lost[node as usize]);
            quiet += 1;
            lost.retain(|suspect| match locate(&graph, suspect) {
                Some(node) if reach.has(node) => {
                    *balance.entry(suspect.site).or_default() += 1;
                    quiet = 0;
                    false
                }
                still_live => still_live.is_some(),
            });
        }
        for suspect in &*lost {
            balance.entry(suspect.site).and_modify(|balance| *balance -= 1);
        }
        let alone = self.passes < 2 && self.state == TargetState::Running;
        let restless = |site| quiet < QUIET_PASSES && balance.get(&site).is_some_and(|b| *b >= 0);
        Ok(lost.extract_if(.., |suspect| alone || restless(suspect.site)).collect())
    }

    /// A pass that caught a table in mid-move explains little, so another is tried in its place.
    fn retake(
        &mut self,
        missed: usize,
        reading: &Reading,
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        if let Some(snapshot) = self.read_again(reading, progress)? {
            let graph = Graph::new(snapshot, &self.modules, &self.sites, &options.weak);
            let reach = Reach::new(&graph);
            if suspects(&graph, &reach).len() < missed {
                (self.graph, self.reach) = (graph, reach);
            }
        }
        Ok(())
    }

    /// `None` if the process has ended.
    fn read_again(
        &mut self,
        reading: &Reading,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<Snapshot>> {
        let pass = self.passes + 1;
        let snapshot = match Snapshot::take(reading, &self.modules, None, (pass, progress)) {
            Err(error) if error.is::<Gone>() => return Ok(None),
            other => other?,
        };
        self.passes = pass;
        progress(Progress::at(Stage::Linking, pass));
        let mut blocks = snapshot.heap.blocks.iter().chain(&snapshot.heap.mappings);
        if blocks.any(|block| block.site as usize >= self.sites.len()) {
            self.sites = reading.source.sites();
        }
        Ok(Some(snapshot))
    }

    /// Gives a root to every unreached block but the lost ones, and so to all that it points to.
    fn conclude(&mut self, lost: &[Suspect], doubtful: &[Suspect]) {
        let is_lost = marks(&self.graph, lost);
        self.reach.adopt(&self.graph, roots::UNKNOWN, |node| !is_lost[node as usize]);
        self.unconfirmed = doubtful.iter().filter_map(|each| locate(&self.graph, each)).collect();
    }
}

fn suspects(graph: &Graph, reach: &Reach) -> Vec<Suspect> {
    let unreached = graph.blocks().filter(|(node, _)| !reach.has(*node));
    unreached
        .map(|(node, b)| Suspect {
            address: b.address,
            end: graph.nodes.span(node).end,
            born: b.born,
            site: b.site,
        })
        .collect()
}

/// By node, whether it is one of the suspects.
fn marks(graph: &Graph, suspects: &[Suspect]) -> Vec<bool> {
    let mut marks = vec![false; graph.nodes.count()];
    let nodes = suspects.iter().filter_map(|suspect| locate(graph, suspect));
    nodes.for_each(|node| marks[node as usize] = true);
    marks
}

fn locate(graph: &Graph, suspect: &Suspect) -> Option<Node> {
    let same = |node: &Node| graph.block(*node).is_some_and(|block| block.born == suspect.born);
    graph.nodes.find(suspect.address).filter(same)
}
