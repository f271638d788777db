//! Says who holds each class's objects, in Python's words.
//!
//! [`references`] reads what each object refers to, into a [`graph`]. [`reach`] follows that from
//! the modules, the running frames and the files' variables, and gives each block one of the
//! [`paths`].

mod graph;
mod paths;
mod reach;
mod references;

use graph::Graph;
use paths::PathId;
use rustc_hash::FxHashMap;

use super::{build::Interpreter, classes::Classes};
use crate::{
    heap::Census,
    runtime::{
        holders::{Baseline, Held, choose},
        memory::Paged,
    },
};

/// Takes the census's blocks, and gives its types their holders.
pub fn find(
    memory: &mut Paged,
    interpreter: &Interpreter,
    classes: &mut Classes,
    baseline: &mut Baseline,
    census: &mut Census,
) {
    let mut graph = Graph::new(std::mem::take(&mut census.blocks));
    references::read(&mut graph, memory, &interpreter.layout, classes);
    let (paths, reached) = reach::follow(&mut graph, memory, interpreter);
    let mut sums = FxHashMap::<(u32, PathId), Held>::default();
    for (block, path) in graph.blocks.iter().zip(reached) {
        if let Some(sum) = path.map(|path| sums.entry((block.kind, path)).or_default()) {
            sum.add(block.size.saturating_add(block.header.into()), 1);
        }
    }
    let mut by_type = vec![Vec::new(); census.types.len()];
    let key = |(kind, path): (u32, PathId)| (census.types[kind as usize].id, paths.hash(path));
    for (&(kind, path), &now) in &sums {
        by_type[kind as usize].push((path, now, baseline.gain(key((kind, path)), now)));
    }
    baseline.remember(sums.into_iter().map(|(of, held)| (key(of), held)));
    for (count, holders) in census.types.iter_mut().zip(by_type) {
        let listed = choose(holders, count.bytes, |path| paths.is_garbage(path)).into_iter().map(
            |(path, now, gain)| {
                paths.describe(memory, interpreter, classes, path, (now.bytes as u64, gain))
            },
        );
        count.held_by = listed.collect();
    }
}
