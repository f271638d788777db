//! A heap for tests, which gives censuses with no address space behind them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{
    census::{Census, Count},
    sample::Sampled,
    shape::{Shape, size_class},
};
use crate::{model::heap::Allocator, target::Family};

/// As real allocators do, it hands out first the block of a size that was freed last.
#[derive(Default)]
pub struct MockHeap {
    /// Each block that there has been, and its class or none if it is in use.
    blocks: Vec<(Sampled, Option<Option<&'static str>>)>,
    free: FxHashMap<u64, Vec<usize>>,
    made: u32,
    /// Whether all blocks hold the same, so that a new one can't be told from the last.
    pub blank: bool,
    pub free_resident_bytes: u64,
    pub unread_bytes: u64,
}

impl MockHeap {
    pub fn allocate(&mut self, class: Option<&'static str>, size: u64) -> usize {
        let index = self.free.entry(size).or_default().pop().unwrap_or(self.blocks.len());
        self.made += u32::from(!self.blank);
        let address = 0x10_0000 + 48 * index as u64;
        let block =
            (Sampled { address, size, footprint: size, fingerprint: self.made }, Some(class));
        match self.blocks.get_mut(index) {
            Some(place) => *place = block,
            None => self.blocks.push(block),
        }
        index
    }

    pub fn release(&mut self, index: usize) {
        let (block, state) = &mut self.blocks[index];
        assert!(state.take().is_some(), "a double free");
        self.free.entry(block.size).or_default().push(index);
    }

    /// Each type's sample has at most `sampled` blocks.
    pub fn census(&self, sampled: usize) -> Census {
        let mut types = BTreeMap::new();
        for (block, class) in
            self.blocks.iter().filter_map(|(block, state)| Some((block, (*state)?)))
        {
            let size = if class.is_some() { 0 } else { size_class(block.size) };
            let shape = || class.map_or(Shape::Size(size), |name| Shape::Class(name.into()));
            let count =
                types.entry((size, class)).or_insert_with(|| Count::new(Family::Glibc, shape()));
            count.add(block.size);
            count.sample.blocks.push(*block);
        }
        types.values_mut().for_each(|count| count.sample.thin(sampled));
        let allocator = Allocator {
            name: Family::Glibc.name().to_owned(),
            used_bytes: types.values().map(|count| count.bytes).sum(),
            free_bytes: self.free_resident_bytes,
            free_resident_bytes: self.free_resident_bytes,
            cached_bytes: 0,
        };
        let (types, unread_bytes) = (types.into_values().collect(), self.unread_bytes);
        Census { allocators: vec![allocator], types, unread_bytes, ..Census::default() }
    }
}
