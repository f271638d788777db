//! What the ledger knows of a process's heap at one moment.

use std::ops::Range;

use crate::model::{Mode, Nanos, SiteIndex};

/// A live block, or a usable piece of a traced mapping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    pub born: Nanos,
    pub site: SiteIndex,
    /// How many blocks this one stands for.
    pub weight: f32,
}

impl Block {
    /// The addresses at which a pointer holds it. An empty block has one.
    pub(super) fn span(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size.max(1))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Heap {
    pub pid: u32,
    pub now: Nanos,
    /// The coarsest in which heap blocks were recorded.
    pub mode: Mode,
    /// After windows: the time from which every free has been seen again, if that has come.
    pub unbroken_since: Option<Nanos>,
    /// Whether `blocks` is the whole heap: traced exactly, from the start, with nothing lost.
    pub whole: bool,
    pub allocators: Vec<String>,
    /// In no order.
    pub blocks: Vec<Block>,
    /// What the program mapped itself, by address.
    pub mappings: Vec<Block>,
    /// Blocks known to have been freed, in no order. Live blocks may overlap them, and win.
    pub freed: Vec<Range<u64>>,
}

impl Heap {
    /// Whether the block may have been freed unseen, and its memory be another's by now.
    pub(super) fn is_stale(&self, block: &Block) -> bool {
        self.mode == Mode::Windowed && self.unbroken_since.is_none_or(|since| block.born < since)
    }
}
