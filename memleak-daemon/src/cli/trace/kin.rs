//! Watches the descendants that have no probes, so that a report never passes over them in silence.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use crate::{
    model::{Children, Process},
    pace::Pace,
    target::children_of,
    units::counted,
    watch::{Footprint, Identity, Seen},
};

const PERIOD: Duration = Duration::from_millis(500);
const MOST_WATCHED: usize = 1024;
const MOST_NAMED: usize = 64;
/// A smaller rise is the odd page that any program touches.
const LEAST_GROWTH: u64 = 32 << 10;
/// One that is seen in this many looks has lasted.
const LASTING: u32 = 3;

pub struct Kin {
    children: HashMap<Identity, Child>,
    /// By the traced process that they descend from: how many have lasted, and those that grew until
    /// they were last seen.
    tallies: BTreeMap<u32, (u64, BTreeSet<u32>)>,
    began: Instant,
    pace: Pace,
}

#[derive(Default)]
struct Child {
    program: Option<String>,
    looks: u32,
    is_tallied: bool,
    memory: Footprint,
}

impl Kin {
    pub fn new() -> Self {
        let (children, tallies) = Default::default();
        Self { children, tallies, began: Instant::now(), pace: Pace::new(20, PERIOD) }
    }

    /// Looks, if it is time, at the `strays` and at what descends from the `roots`. Returns those that have just come to
    /// last, of the programs that are `passed_over` on purpose.
    pub fn look(
        &mut self,
        roots: &[u32],
        strays: impl FnOnce() -> Vec<u32>,
        is_traced: impl Fn(u32) -> bool,
        passed_over: impl Fn(&Seen) -> bool,
    ) -> Vec<u32> {
        let Some(untraced) = self.pace.run_if_due(|| descendants(roots, strays(), is_traced))
        else {
            return Vec::new();
        };
        let (mut before, mut lasting) = (std::mem::take(&mut self.children), Vec::new());
        for (root, seen) in untraced {
            let (is_passed_over, Seen { identity, listed, .. }) = (passed_over(&seen), seen);
            let same = before.remove(&identity).filter(|it| it.program == listed.executable);
            let mut child =
                same.unwrap_or_else(|| Child { program: listed.executable, ..Child::default() });
            child.looks += 1;
            child.memory.push(
                self.began.elapsed().as_secs_f64(),
                listed.anonymous_bytes,
                LEAST_GROWTH,
            );
            if is_passed_over {
                lasting.extend((child.looks == LASTING).then_some(identity.pid));
            } else if child.looks >= LASTING {
                let (count, growing) = self.tallies.entry(root).or_default();
                *count += u64::from(!std::mem::replace(&mut child.is_tallied, true));
                growing.remove(&identity.pid);
                growing.extend(
                    (child.memory.is_growing() && growing.len() < MOST_NAMED)
                        .then_some(identity.pid),
                );
            }
            self.children.insert(identity, child);
        }
        lasting
    }

    /// Enters in the first report of each root what it had of untraced children.
    pub fn annotate(&self, processes: &mut [Process]) {
        for (root, (count, growing)) in &self.tallies {
            let place = processes.iter().position(|it| it.pid == *root).unwrap_or(0);
            let Some(process) = processes.get_mut(place) else { return };
            let growth = match growing.first() {
                Some(pid) if growing.len() > 1 => {
                    format!(", and {} of them kept growing, such as {pid}", growing.len())
                }
                Some(pid) => format!(", and process {pid} kept growing"),
                None => String::new(),
            };
            let (children, remedy) =
                (counted(*count, "child process"), process.how_to_trace_children());
            process.warnings.push(format!("{children} had no probes{growth}. {remedy}"));
            process.untraced_children =
                Some(Children { count: *count, growing_pids: growing.iter().copied().collect() });
        }
    }
}

/// Each with its root.
fn descendants(
    roots: &[u32],
    strays: Vec<u32>,
    is_traced: impl Fn(u32) -> bool,
) -> Vec<(u32, Seen)> {
    let mut all = Vec::from_iter(roots.iter().map(|&root| (root, root)));
    let (mut next, mut known) = (0, HashSet::<u32>::from_iter(roots.iter().copied()));
    let strays = strays.into_iter().filter(|&pid| known.insert(pid)).take(MOST_WATCHED);
    all.extend(strays.filter_map(|pid| Some((*roots.first()?, pid))));
    while let Some(&(root, parent)) = all.get(next).filter(|_| all.len() < MOST_WATCHED) {
        let children = children_of(parent).into_iter().filter(|&pid| known.insert(pid));
        all.extend(children.take(MOST_WATCHED).map(|child| (root, child)));
        next += 1;
    }
    let untraced = all
        .into_iter()
        .skip(roots.len())
        .filter(|it| it.1 != std::process::id() && !is_traced(it.1));
    untraced.filter_map(|(root, pid)| Some((root, Seen::read(Identity::of(pid)?)?))).collect()
}
