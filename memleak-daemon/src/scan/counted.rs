//! The blocks in use by the allocators' own records, whether they were traced or not.

use anyhow::Result;

use super::heap::{Block, Heap};
use crate::{
    heap::{self, Count, Counter, Wanted, reader::State},
    spans::{self, Span},
    target::space::AddressSpace,
};

/// Empty if no census was taken, or no allocator was understood.
#[derive(Default)]
pub struct Counted {
    /// By address, once settled.
    pub blocks: Vec<heap::Block>,
    /// Sorted and disjoint. What lies in it and in no block holds nothing.
    pub territory: Vec<Span>,
    /// The allocators' own records, which hold nothing either.
    pub records: Vec<Span>,
    pub types: Vec<Count>,
    pub allocators: Vec<String>,
    /// Whether some of the blocks may really be free, in a cache.
    pub caches_unread: bool,
}

impl Counted {
    pub fn take(counter: &mut Counter, space: &dyn AddressSpace) -> Result<Self> {
        let census = counter.take(space, Wanted { blocks: true, ..Wanted::default() })?;
        let mut blocks = census.blocks;
        blocks.retain(|block| block.state == State::Used);
        Ok(Self {
            blocks,
            territory: census.territory,
            records: census.records,
            types: census.types,
            allocators: census.allocators.into_iter().map(|it| it.name).collect(),
            caches_unread: census.caches_unread,
        })
    }

    /// Puts the blocks in order, and makes them agree with the traced ones, which are in order.
    pub fn settle(&mut self, heap: &mut Heap, is_young: impl Fn(&Block) -> bool) {
        self.blocks.sort_by_key(|block| block.address);
        // One allocator may take its memory from another, whose block is then only a container.
        let nested = self.blocks.windows(2).filter(|pair| pair[1].address < span(&pair[0]).end);
        let containers: Vec<_> = nested.map(|pair| span(&pair[0])).collect();
        self.give_up(containers);
        if heap.whole || self.territory.is_empty() {
            return;
        }
        let mut traced = std::mem::take(&mut heap.blocks);
        traced.retain(|block| {
            !heap.is_stale(block)
                || is_young(block)
                || !self.covers(block.address)
                || self.has(block)
        });
        heap.blocks = traced;
        // The tracer saw these handed out after the census, or cut from a larger block.
        let mut counted = self.blocks.iter().peekable();
        let others = heap.blocks.iter().filter(|traced| {
            while counted.next_if(|block| block.address < traced.address).is_some() {}
            !counted.peek().is_some_and(|block| could_be(block, traced))
        });
        let overlapped = others.flat_map(|block| self.overlapping(block.span())).map(span);
        self.give_up(overlapped.collect());
    }

    /// Leaves the memory of these blocks to be searched as any other is.
    fn give_up(&mut self, mut spans: Vec<Span>) {
        spans.dedup();
        let mut left = spans.iter().peekable();
        self.blocks.retain(|block| left.next_if(|it| **it == span(block)).is_none());
        self.territory = spans::subtract(&self.territory, spans);
    }

    fn overlapping(&self, within: Span) -> impl Iterator<Item = &heap::Block> {
        let first = self.blocks.partition_point(|block| span(block).end <= within.start);
        self.blocks[first..].iter().take_while(move |block| block.address < within.end)
    }

    /// The block that holds an address.
    pub fn at(&self, address: u64) -> Option<&heap::Block> {
        self.overlapping(address..address.saturating_add(1)).next()
    }

    /// Whether a block in use could be this traced one.
    pub fn has(&self, traced: &Block) -> bool {
        self.at(traced.address).is_some_and(|block| could_be(block, traced))
    }

    pub fn covers(&self, address: u64) -> bool {
        spans::find(&self.territory, address, |span| span).is_some()
    }

    /// The id of the type of the block that holds an address.
    pub fn type_at(&self, address: u64) -> Option<u64> {
        self.at(address).map(|block| self.types[block.kind as usize].id)
    }
}

fn could_be(block: &heap::Block, traced: &Block) -> bool {
    block.address == traced.address && traced.size <= block.size
}

pub fn span(block: &heap::Block) -> Span {
    block.address..block.address.saturating_add(block.size.max(1))
}
