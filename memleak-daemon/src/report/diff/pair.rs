//! Finds the processes, sites and types that two files have in common.

use std::{collections::VecDeque, hash::Hash};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Side;
use crate::model::{
    Frame, ModuleFile, Process, Site,
    heap::{Heap, Type},
};

/// An item in the old file, in the new one, or in both.
type Pair<'a, T> = (Option<&'a T>, Option<&'a T>);

/// By PID and name, then by name alone, as after a restart. Two lone processes always pair.
pub fn processes<'a, 'b>(old: &'a [Side<'b>], new: &'a [Side<'b>]) -> Vec<Pair<'a, Side<'b>>> {
    if let ([old], [new]) = (old, new) {
        return vec![(Some(old), Some(new))];
    }
    let pairs = join(unpaired(old, new), |side| (side.pid, side.comm));
    join(pairs, |side| side.comm)
}

/// By id, then by the functions on the stack, as after a rebuild.
pub fn sites<'a>(old: Option<&'a Process>, new: Option<&'a Process>) -> Vec<Pair<'a, Site>> {
    let sites = |process: Option<&'a Process>| process.map_or(&[][..], |process| &process.sites);
    let pairs = join(unpaired(sites(old), sites(new)), |site| &site.id);
    // Within one build, stacks that differ only in their lines are different sites.
    if old.zip(new).is_some_and(|(old, new)| same_build(old, new)) {
        return pairs;
    }
    join(pairs, |site| (site.kind, site.frames.iter().map(Frame::label).collect::<Vec<_>>()))
}

/// By id, then by name, as after a change of allocator.
pub fn types<'a>(old: &'a Heap, new: &'a Heap) -> Vec<Pair<'a, Type>> {
    let pairs = join(unpaired(&old.types, &new.types), |kind| &kind.id);
    join(pairs, |kind| kind.name.as_ref().ok_or(&kind.id))
}

fn same_build(old: &Process, new: &Process) -> bool {
    let (fewer, more) = if old.modules.len() < new.modules.len() { (old, new) } else { (new, old) };
    let builds: FxHashSet<_> = more.modules.iter().map(|module| &module.build_id).collect();
    let known =
        |module: &ModuleFile| module.build_id.is_some() && builds.contains(&module.build_id);
    (old.pid, old.started_at) == (new.pid, new.started_at)
        || (!fewer.modules.is_empty() && fewer.modules.iter().all(known))
}

fn unpaired<'a, T>(old: &'a [T], new: &'a [T]) -> Vec<Pair<'a, T>> {
    let (old, new) =
        (old.iter().map(|item| (Some(item), None)), new.iter().map(|item| (None, Some(item))));
    new.chain(old).collect()
}

/// Pairs the items that are still alone and have equal keys, in their order.
fn join<'a, T, K: Eq + Hash>(
    mut pairs: Vec<Pair<'a, T>>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Pair<'a, T>> {
    let mut waiting = FxHashMap::<K, VecDeque<usize>>::default();
    for index in 0..pairs.len() {
        match pairs[index] {
            (None, Some(new)) => waiting.entry(key(new)).or_default().push_back(index),
            (Some(old), None) => {
                if let Some(partner) = waiting.get_mut(&key(old)).and_then(VecDeque::pop_front) {
                    pairs[partner].0 = pairs[index].0.take();
                }
            }
            _ => {}
        }
    }
    pairs.retain(|(old, new)| old.is_some() || new.is_some());
    pairs
}

/// Two looks at one trace are not, and nor are two censuses of one process, which count every block.
pub fn are_separate(old: Option<&Process>, new: Option<&Process>) -> bool {
    old.zip(new).is_some_and(|(old, new)| match old.census_only || new.census_only {
        true => old.pid != new.pid && old.duration_seconds.min(new.duration_seconds) > 1.0,
        false => old.started_at != new.started_at,
    })
}
