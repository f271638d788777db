//! Says who holds each class's objects, in Python's words.
//!
//! [`references`] reads what each object refers to, into a [`graph`]. [`reach`] follows that from
//! the modules, the running frames and the files' variables, and gives each block one of the
//! [`paths`].

mod graph;
mod paths;
mod reach;
mod references;

use std::cmp::Reverse;

use graph::Graph;
use paths::{PathId, Paths};
use rustc_hash::FxHashMap;

use super::{build::Interpreter, classes::Classes};
use crate::{heap::Census, runtime::memory::Paged};

/// How many holders a type lists, besides the garbage among it.
const MOST_HOLDERS: usize = 4;
/// One with less of a type than this is listed only if it gains.
const LEAST_SHARE: u64 = 20;
/// A gain counts from this many blocks, or from that many bytes.
const LEAST_GAIN: (i64, i64) = (14, 64 << 10);
/// The first walk remembers this many holders, the largest, of those with that many blocks or with
/// bytes enough for a gain.
const REMEMBERED: (usize, i64) = (1 << 15, 4);

#[derive(Clone, Copy, Default)]
struct Held {
    bytes: i64,
    blocks: i64,
}

/// What each path held of each type at the first walk, by the type's id and the path's hash.
#[derive(Default)]
pub struct Baseline(Option<FxHashMap<(u64, u64), Held>>);

/// Takes the census's blocks, and gives its types their holders.
pub fn find(
    memory: &mut Paged,
    interpreter: &Interpreter,
    classes: &mut Classes,
    Baseline(baseline): &mut Baseline,
    census: &mut Census,
) {
    let mut graph = Graph::new(std::mem::take(&mut census.blocks));
    references::read(&mut graph, memory, &interpreter.layout, classes);
    let (paths, reached) = reach::follow(&mut graph, memory, interpreter);
    let mut sums = FxHashMap::<(u32, PathId), Held>::default();
    for (block, path) in graph.blocks.iter().zip(reached) {
        if let Some(sum) = path.map(|path| sums.entry((block.kind, path)).or_default()) {
            let bytes = sum.bytes.saturating_add_unsigned(block.size) + i64::from(block.header);
            *sum = Held { bytes: bytes.min(i64::MAX / 2), blocks: sum.blocks + 1 };
        }
    }
    let mut by_type = vec![Vec::new(); census.types.len()];
    let key = |(kind, path): (u32, PathId)| (census.types[kind as usize].id, paths.hash(path));
    for (&(kind, path), &now) in &sums {
        let gain = baseline.as_ref().map(|all| {
            let then = all.get(&key((kind, path))).copied().unwrap_or_default();
            Held { bytes: now.bytes - then.bytes, blocks: now.blocks - then.blocks }
        });
        by_type[kind as usize].push((path, now, gain));
    }
    baseline.get_or_insert_with(|| {
        let counts = |(_, it): &(_, Held)| it.blocks >= REMEMBERED.1 || it.bytes >= LEAST_GAIN.1;
        let mut all: Vec<_> = sums.into_iter().filter(counts).collect();
        all.sort_unstable_by_key(|(_, held)| Reverse(held.bytes));
        all.into_iter().take(REMEMBERED.0).map(|(of, held)| (key(of), held)).collect()
    });
    for (count, holders) in census.types.iter_mut().zip(by_type) {
        let listed = choose(holders, count.bytes, &paths).into_iter().map(|(path, now, gain)| {
            paths.describe(memory, interpreter, classes, path, (now.bytes as u64, gain))
        });
        count.held_by = listed.collect();
    }
}

/// Those that gain come first, with their gains. Any other's is zero, or unknown at the first walk.
fn choose(
    all: Vec<(PathId, Held, Option<Held>)>,
    whole: u64,
    paths: &Paths,
) -> Vec<(PathId, Held, Option<u64>)> {
    let counted = |gain: Held| match gain.blocks >= LEAST_GAIN.0 || gain.bytes >= LEAST_GAIN.1 {
        true => gain.bytes.max(0) as u64,
        false => 0,
    };
    let mut all: Vec<_> = all.into_iter().map(|it| (it.0, it.1, it.2.map(counted))).collect();
    all.retain(|&(path, now, gain)| {
        gain > Some(0) || now.bytes as u64 >= whole / LEAST_SHARE || paths.is_garbage(path)
    });
    all.sort_unstable_by_key(|&(path, now, gain)| (Reverse((gain, now.bytes)), path));
    let listed = all.into_iter().enumerate();
    listed
        .filter(|(rank, it)| *rank < MOST_HOLDERS || paths.is_garbage(it.0))
        .map(|it| it.1)
        .collect()
}
