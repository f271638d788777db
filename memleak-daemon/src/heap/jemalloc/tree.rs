//! The radix tree that leads from the first and last page of each extent to its record.

use super::record::{PAGES, Record};
use crate::{
    heap::{
        pages::Pages,
        words::{next_word, pointers},
    },
    spans::Span,
};

/// Nodes and records are aligned to this. An entry has flags in the bits below, and above 48.
const ALIGNMENT: u64 = 64;
const POINTER: u64 = (1 << 48) - ALIGNMENT;
const MAX_LEAVES: usize = 1 << 16;
/// How far from the root jemalloc's other variables are looked for.
const NEAR: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Shape {
    /// The levels above the leaves.
    depth: u32,
    /// Each level takes this many bits of an address.
    bits: u32,
    entry_bytes: u64,
    page: u64,
}

/// For addresses of 48 bits and of 57: jemalloc takes the width from the machine that builds it.
const SHAPES: [Shape; 4] = [
    Shape::of_48_bits(PAGES[0]),
    Shape { depth: 2, bits: 15, entry_bytes: 16, page: PAGES[0] },
    Shape::of_48_bits(PAGES[1]),
    Shape::of_48_bits(PAGES[2]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tree {
    pub root: u64,
    shape: Shape,
}

pub struct Leaf {
    /// The addresses that it stands for.
    pub covers: Span,
    entries: Span,
}

impl Shape {
    const fn of_48_bits(page: u64) -> Self {
        Self { depth: 1, bits: (48 - page.ilog2()) / 2, entry_bytes: 8, page }
    }

    /// How many bytes of address space a slot stands for, at so many levels above the entries.
    fn reach(self, level: u32) -> u64 {
        self.page << (self.bits * level)
    }

    fn slot_bytes(self, level: u32) -> u64 {
        if level == 0 { self.entry_bytes } else { 8 }
    }

    fn node(self, start: u64, level: u32) -> Span {
        start..start.saturating_add(self.slot_bytes(level) << self.bits)
    }

    fn offset(self, address: u64, level: u32) -> u64 {
        address / self.reach(level) % (1 << self.bits) * self.slot_bytes(level)
    }

    fn may_be_node(self, pages: &Pages, start: u64, level: u32) -> bool {
        let writable = |address| pages.mapping(address).is_some_and(|it| it.writable);
        start.is_multiple_of(ALIGNMENT)
            && writable(start)
            && writable(self.node(start, level).end - 1)
    }

    /// An address that the first few slots of a node lead to, if they stand where it belongs.
    fn witness(self, pages: &mut Pages, start: u64, level: u32) -> Option<u64> {
        let mut rest =
            Some(self.node(start, level)).filter(|_| self.may_be_node(pages, start, level))?;
        let mask = if level == 0 { POINTER } else { u64::MAX };
        (0..3).find_map(|_| {
            let (slot, word) = next_word(pages, &mut rest, self.slot_bytes(level), mask)?;
            let ends = match level {
                0 => Record::read(pages, word, self.page)
                    .map(|it| [it.span.start, it.span.end - self.page])?,
                _ => [self.witness(pages, word, level - 1)?; 2],
            };
            ends.into_iter().find(|&address| start + self.offset(address, level) == slot)
        })
    }
}

impl Tree {
    /// The root is an array in `.bss`. A word there is one of its slots if it leads to records of
    /// the very pages that they are filed under.
    pub fn find(pages: &mut Pages, data: &Span) -> Vec<Self> {
        let roomy = |shape: &Shape| shape.node(data.start, shape.depth).end <= data.end;
        let shapes: Vec<_> = SHAPES.into_iter().filter(roomy).collect();
        let mut trees: Vec<Self> = Vec::new();
        if shapes.is_empty() {
            return trees;
        }
        for (slot, node) in pointers(pages, data.clone(), may_be_slot) {
            if trees.iter().any(|tree| tree.slots().contains(&slot)) {
                continue;
            }
            trees.extend(shapes.iter().find_map(|&shape| {
                let address = shape.witness(pages, node, shape.depth - 1)?;
                let tree =
                    Self { root: slot.checked_sub(shape.offset(address, shape.depth))?, shape };
                (data.start <= tree.root && tree.slots().end <= data.end).then_some(tree)
            }));
        }
        trees
    }

    pub fn page(&self) -> u64 {
        self.shape.page
    }

    pub fn slots(&self) -> Span {
        self.shape.node(self.root, self.shape.depth)
    }

    /// The address and value of each pointer near the root, in the `data` that has it.
    pub fn variables(&self, pages: &mut Pages, data: &Span) -> Vec<(u64, u64)> {
        let root = self.slots();
        let before = root.start.saturating_sub(NEAR).max(data.start)..root.start;
        let near = [before, root.end..data.end.min(root.end + NEAR)];
        near.map(|span| pointers(pages, span, |_, _, _| true)).concat()
    }

    /// Those that stand for mapped memory, by address. `None` if a slot leads nowhere, or is swapped out.
    pub fn leaves(&self, pages: &mut Pages) -> Option<Vec<Leaf>> {
        let shape = self.shape;
        let mut nodes = vec![Leaf { covers: 0..u64::MAX, entries: self.slots() }];
        for level in (1..=shape.depth).rev() {
            for Leaf { covers, entries } in std::mem::take(&mut nodes) {
                let mut rest =
                    Some(entries.clone()).filter(|it| pages.swapped_bytes(it.clone()) == 0)?;
                while let Some((slot, node)) = next_word(pages, &mut rest, 8, u64::MAX) {
                    if !shape.may_be_node(pages, node, level - 1) || nodes.len() >= MAX_LEAVES {
                        return None;
                    }
                    let start = covers.start + (slot - entries.start) / 8 * shape.reach(level);
                    let covers = start..start + shape.reach(level);
                    let all = pages.mappings();
                    let next = all.get(all.partition_point(|it| it.range.end <= start));
                    if next.is_some_and(|mapping| mapping.range.start < covers.end) {
                        nodes.push(Leaf { covers, entries: shape.node(node, level - 1) });
                    }
                }
            }
        }
        Some(nodes)
    }

    /// The first page of a leaf, from `from` on, that has a record.
    pub fn next(&self, pages: &mut Pages, leaf: &Leaf, from: u64) -> Option<u64> {
        let step = self.shape.entry_bytes;
        let skipped = from.saturating_sub(leaf.covers.start) / self.page() * step;
        let mut rest = leaf.entries.start + skipped..leaf.entries.end;
        let (entry, _) = next_word(pages, &mut rest, step, POINTER)?;
        Some(leaf.covers.start + (entry - leaf.entries.start) / step * self.page())
    }

    /// How much of a leaf's memory has its entries swapped out. They read as if they were empty.
    pub fn swapped_bytes(&self, pages: &mut Pages, leaf: &Leaf) -> u64 {
        pages.swapped_bytes(leaf.entries.clone()) / self.shape.entry_bytes * self.page()
    }

    /// A leaf is made for its first entry, and even one that was cleared is not zero.
    pub fn is_blank(&self, pages: &mut Pages, leaf: &Leaf) -> bool {
        next_word(pages, &mut leaf.entries.clone(), 8, u64::MAX).is_none()
    }

    /// Where the record of a page is. With `fresh`, as of now.
    pub fn record(&self, pages: &mut Pages, address: u64, fresh: bool) -> Option<u64> {
        let word = (0..=self.shape.depth).rev().try_fold(self.root, |node, level| {
            let slot = node.checked_add(self.shape.offset(address, level))?;
            if fresh {
                pages.forget(slot..slot.saturating_add(8));
            }
            pages.word(slot).filter(|&word| word != 0)
        });
        Some(word? & POINTER).filter(|&record| record != 0)
    }
}

/// Nodes are far apart, which rules out most of a program's own tables.
fn may_be_slot(pages: &mut Pages, slot: u64, word: u64) -> bool {
    let apart = |other: u64| other.abs_diff(word) >= 8 << SHAPES[1].bits;
    let neighbours = [slot.wrapping_sub(8), slot + 8];
    word.is_multiple_of(ALIGNMENT)
        && neighbours.into_iter().all(|at| pages.word(at).is_none_or(apart))
}
