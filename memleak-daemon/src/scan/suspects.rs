//! The blocks that no pass has reached yet, and what tells each from a later one in its place.

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::graph::{Content, Graph, edges::Node, reach::Reach};
use crate::{
    heap::pages::Pages,
    model::{Nanos, SiteIndex},
    target::space::AddressSpace,
};

/// How much of a block is compared from pass to pass.
const PRINTED_BYTES: u64 = 256;

#[derive(Clone, Copy)]
pub struct Suspect {
    pub address: u64,
    pub end: u64,
    pub kin: Kin,
    /// When it was allocated, if its free would be seen; otherwise a hash of its first bytes.
    mark: u64,
    /// Whether it starts as a free block on a list would.
    pub linked: bool,
}

/// The blocks that are likely to fare alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kin {
    Site(SiteIndex),
    /// With the type's id. Only the census says that such a block is in use.
    Type(u64),
}

/// By address. Those known only by type are incomplete until `compare` has seen them.
pub fn unreached(graph: &Graph, reach: &Reach) -> Vec<Suspect> {
    let nodes = (0..graph.nodes.count() as Node).filter(|&node| !reach.has(node));
    let suspect = |node| {
        let ((kin, mark), span) = (identify(graph, node)?, graph.nodes.span(node));
        Some(Suspect { address: span.start, end: span.end, kin, mark, linked: false })
    };
    nodes.filter_map(suspect).collect()
}

pub fn identify(graph: &Graph, node: Node) -> Option<(Kin, Nanos)> {
    let snapshot = &graph.snapshot;
    let by_type = || Some((Kin::Type(snapshot.counted.type_at(graph.nodes.span(node).start)?), 0));
    let Some(block) = graph.block(node) else {
        return (graph.nodes.content(node) == Some(Content::Counted)).then(by_type)?;
    };
    let stale = snapshot.heap.is_stale(block) && snapshot.counted.has(block);
    if stale { by_type() } else { Some((Kin::Site(block.site), block.born)) }
}

/// Reads the suspects that are known only by type, and removes and returns those that have changed
/// since it last did: nothing writes to a lost block.
pub fn compare(
    suspects: &mut Vec<Suspect>,
    graph: &Graph,
    space: &dyn AddressSpace,
) -> Result<Vec<Suspect>> {
    if suspects.iter().all(|suspect| matches!(suspect.kin, Kin::Site(_))) {
        return Ok(Vec::new());
    }
    let (mut pages, mut bytes) = (Pages::new(space)?, [0; PRINTED_BYTES as usize]);
    let changed = suspects.extract_if(.., |suspect| {
        let Kin::Type(_) = suspect.kin else { return false };
        let Suspect { address, end, mark, .. } = *suspect;
        let bytes = &mut bytes[..(end - address).min(PRINTED_BYTES) as usize];
        pages.read(address, bytes);
        let link = bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        // glibc mixes a link with its own address.
        suspect.linked =
            [link, link ^ address >> 12].iter().any(|&to| graph.snapshot.counted.covers(to));
        suspect.mark = xxh3_64(bytes) | 1;
        mark != 0 && mark != suspect.mark
    });
    let changed = changed.collect();
    pages.finish().map(|()| changed)
}

/// By node, whether it is one of the suspects.
pub fn marks(graph: &Graph, suspects: &[Suspect]) -> Vec<bool> {
    let mut marks = vec![false; graph.nodes.count()];
    let nodes = suspects.iter().filter_map(|suspect| locate(graph, suspect));
    nodes.for_each(|node| marks[node as usize] = true);
    marks
}

/// `None` if it has been freed.
pub fn locate(graph: &Graph, suspect: &Suspect) -> Option<Node> {
    graph.nodes.find(suspect.address).filter(|&node| match suspect.kin {
        Kin::Site(_) => graph.block(node).is_some_and(|block| block.born == suspect.mark),
        Kin::Type(_) => {
            graph.nodes.span(node).start == suspect.address
                && identify(graph, node) == Some((suspect.kin, 0))
        }
    })
}
