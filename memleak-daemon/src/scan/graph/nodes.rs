//! The pieces of memory that a pointer can hold: blocks, mappings and untraced fragments.

use super::{edges::Node, fragments, index::Index, kinds::Content, layout::Layout};
use crate::{
    scan::{Block, cache, counted, snapshot::Snapshot},
    spans::{self, Span},
};

pub struct Nodes {
    index: Index,
    pub contents: Vec<Content>,
    mappings: Vec<Block>,
}

impl Nodes {
    pub fn new(snapshot: &Snapshot, layout: &Layout) -> Self {
        let mut others = fragments::cut(snapshot, layout);
        others.extend((0..).zip(&layout.mappings).map(|(n, m)| (m.span(), Content::Mapping(n))));
        let (heap, counted) = (&snapshot.heap, snapshot.census());
        let mut traced = heap.blocks.iter().map(|block| block.address).peekable();
        let untraced = counted.iter().flat_map(|counted| &counted.blocks).filter(|block| {
            while traced.next_if(|&address| address < block.address).is_some() {}
            traced.peek() != Some(&block.address)
        });
        others.extend(untraced.map(|block| (counted::span(block), Content::Counted)));
        others.sort_by_key(|(span, _)| span.start);
        let count = others.len() + snapshot.heap.blocks.len();
        let (mut spans, mut contents) = (cache::with_room::<Span>(count), cache::with_room(count));
        // A larger block may have taken the place of one that was freed unseen.
        let span = |block: &Block| {
            let now = counted.filter(|it| heap.is_stale(block) && it.has(block));
            now.and_then(|it| it.at(block.address)).map_or(block.span(), counted::span)
        };
        let blocks = (0..).zip(&heap.blocks).map(|(n, block)| (span(block), Content::Block(n)));
        let (mut blocks, mut others) = (blocks.peekable(), others.into_iter().peekable());
        loop {
            let limit = blocks.peek().map_or(u64::MAX, |(block, _)| block.start);
            let other = others.next_if(|(other, _)| other.start < limit);
            let Some((span, content)) = other.or_else(|| blocks.next()) else { break };
            // The index needs them disjoint, whatever changed during the scan.
            if let Some(last) = spans.last_mut() {
                last.end = last.end.min(span.start);
            }
            spans.push(span);
            contents.push(content);
        }
        Self { index: Index::new(spans), contents, mappings: layout.mappings.clone() }
    }

    pub fn count(&self) -> usize {
        self.contents.len()
    }

    pub fn find(&self, address: u64) -> Option<Node> {
        self.index.find(address).map(|place| place as Node)
    }

    /// Passes the pointers on, having loaded what it takes to find their targets.
    pub fn prefetched(
        &self,
        mut pointers: impl Iterator<Item = (u64, u64)>,
    ) -> impl Iterator<Item = (u64, u64)> {
        let batches = std::iter::from_fn(move || {
            let batch: Vec<_> = pointers.by_ref().take(128).collect();
            self.index.prefetch(batch.iter().map(|(_, value)| *value));
            (!batch.is_empty()).then_some(batch)
        });
        batches.flatten()
    }

    pub fn prefetch(&self, node: Node) {
        cache::prefetch(self.contents.get(node as usize));
    }

    pub fn span(&self, node: Node) -> &Span {
        &self.index.spans[node as usize]
    }

    /// `None` for a root.
    pub fn size(&self, node: Node) -> Option<u64> {
        self.index.spans.get(node as usize).map(|span| span.end - span.start)
    }

    /// `None` for a root.
    pub fn content(&self, node: Node) -> Option<Content> {
        self.contents.get(node as usize).copied()
    }

    pub fn is_untraced(&self, node: Node) -> bool {
        matches!(self.content(node), Some(Content::Chunk | Content::Fragment))
    }

    pub fn block<'a>(&'a self, snapshot: &'a Snapshot, node: Node) -> Option<&'a Block> {
        match self.content(node)? {
            Content::Block(place) => snapshot.heap.blocks.get(place as usize),
            Content::Mapping(place) => self.mappings.get(place as usize),
            Content::Counted | Content::Chunk | Content::Fragment => None,
        }
    }

    /// The block whose rounded-up size covers `address`. `malloc_usable_size` lets programs use it.
    pub fn slack_of(&self, snapshot: &Snapshot, address: u64) -> Option<Node> {
        let node = self.index.preceding(address)? as Node;
        let block = self.block(snapshot, node)?;
        if let Some(counted) = snapshot.census().filter(|it| it.covers(address)) {
            return counted.at(address).filter(|it| it.address == block.address).map(|_| node);
        }
        let chunk = spans::find(&snapshot.chunks, block.address, |chunk| chunk);
        // Other allocators have about four size classes between two powers of two.
        let class = || block.size.next_multiple_of((1 << (block.size.max(64).ilog2() - 2)).max(16));
        let end = chunk.map_or_else(|| block.address + class(), |chunk| chunk.end);
        (address < end).then_some(node)
    }
}
