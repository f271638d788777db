//! The blocks in use, and the references between them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::paths::Step;
use crate::{
    arch::PAGE,
    heap::{Block, pages::Pages, reader::State},
    runtime::python::classes::Kind,
};

pub type NodeId = u32;

/// Further references are left out: so many for each block, on average, and that many besides.
const MOST_EDGES: (usize, usize) = (4, 1 << 22);
/// No object, and no table of its own, lies further into its block.
const LONGEST_PREFIX: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// With how far into the block it begins.
    Object { kind: Kind, prefix: u8, is_collected: bool },
    /// No object. It has not been searched for pointers.
    Unread,
    /// It has been, or it is a container's table, whose references count as the container's.
    Read,
}

#[derive(Clone)]
pub struct Node {
    pub content: Content,
    /// An object's own count of its references.
    pub references: u32,
    edges: Range<u32>,
}

pub struct Graph {
    /// By address. The nodes are in the same order.
    pub blocks: Vec<Block>,
    pub nodes: Vec<Node>,
    /// The blocks that begin in each page, or just before it.
    by_page: FxHashMap<u64, Range<NodeId>>,
    targets: Vec<NodeId>,
    steps: Vec<Step>,
    /// How many more words may be read in search of references.
    effort: u64,
    /// Whether some large container could not be read.
    pub is_torn: bool,
}

impl Graph {
    pub fn new(mut blocks: Vec<Block>) -> Self {
        blocks.retain(|block| block.state == State::Used);
        blocks.sort_by_key(|block| block.address);
        let mut by_page = FxHashMap::<_, Range<_>>::default();
        for (node, block) in (0..).zip(&blocks) {
            for page in block.address / PAGE..=block.address.saturating_add(LONGEST_PREFIX) / PAGE {
                by_page.entry(page).or_insert(node..node).end = node + 1;
            }
        }
        let node = Node { content: Content::Unread, references: 0, edges: 0..0 };
        let effort = 4 * (MOST_EDGES.0 * blocks.len() + MOST_EDGES.1) as u64;
        let (nodes, (targets, steps)) = (vec![node; blocks.len()], Default::default());
        Self { blocks, nodes, by_page, targets, steps, effort, is_torn: false }
    }

    /// The address of a node's object.
    pub fn object(&self, node: NodeId) -> Option<u64> {
        let Content::Object { prefix, .. } = self.nodes[node as usize].content else { return None };
        Some(self.blocks[node as usize].address + u64::from(prefix))
    }

    /// The object at an address, or the other block whose first page holds it. The collector's own
    /// links point just before objects, and so hold nothing.
    #[inline]
    pub fn find(&self, address: u64) -> Option<NodeId> {
        let node = self.block_at(address)?;
        self.object(node).is_none_or(|object| object == address).then_some(node)
    }

    #[inline]
    pub fn block_at(&self, address: u64) -> Option<NodeId> {
        let near = self.by_page.get(&(address / PAGE))?;
        let blocks = &self.blocks[near.start as usize..near.end as usize];
        let place = blocks.partition_point(|block| block.address <= address).checked_sub(1)?;
        (address - blocks[place].address < blocks[place].size)
            .then_some(near.start + place as NodeId)
    }

    /// The end of a node's block.
    pub fn end(&self, node: NodeId) -> u64 {
        let block = &self.blocks[node as usize];
        block.address.saturating_add(block.size)
    }

    /// How many of so many words may still be read.
    pub fn allow(&mut self, words: u64) -> u64 {
        let allowed = words.min(self.effort);
        self.effort -= allowed;
        allowed
    }

    /// Whether some references were left out, so that no block is known to lack them.
    pub fn is_partial(&self) -> bool {
        self.effort == 0 || self.is_torn
    }

    /// A node's references are added together, with no other's between them.
    #[inline]
    pub fn link(&mut self, from: NodeId, address: u64, step: Step) -> Option<NodeId> {
        let to = self.find(address)?;
        if self.targets.len() >= MOST_EDGES.0 * self.blocks.len() + MOST_EDGES.1 {
            self.effort = 0;
            return None;
        }
        let (edges, end) = (&mut self.nodes[from as usize].edges, self.targets.len() as u32);
        *edges = if edges.end == end { edges.start } else { end }..end + 1;
        self.targets.push(to);
        self.steps.push(step);
        Some(to)
    }

    /// Adds a block that holds only the owner's own references, or none.
    pub fn own(&mut self, owner: NodeId, address: u64) {
        if let Some(table) = self.link(owner, address, Step::SAME)
            && self.nodes[table as usize].content == Content::Unread
        {
            self.nodes[table as usize].content = Content::Read;
        }
    }

    /// The places of a node's references. Any word of a block that is no object may be one. Its
    /// search ends at a page with none, since most large blocks are only data.
    pub fn edges(&mut self, pages: &mut Pages, node: NodeId) -> Range<u32> {
        if self.nodes[node as usize].content == Content::Unread {
            self.nodes[node as usize].content = Content::Read;
            let Block { address, size, .. } = self.blocks[node as usize];
            let (mut offset, mut last_found) = (0, 0);
            while offset + 8 <= size && offset - last_found < PAGE && self.allow(1) > 0 {
                let word = pages.word(address.wrapping_add(offset)).unwrap_or(0);
                last_found = self.link(node, word, Step::SAME).map_or(last_found, |_| offset);
                offset += 8;
            }
        }
        self.nodes[node as usize].edges.clone()
    }

    pub fn edge(&self, place: u32) -> (NodeId, Step) {
        (self.targets[place as usize], self.steps[place as usize])
    }
}
