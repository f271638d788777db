//! Lists the extents of a tree by address, each checked against the entries for both of its ends.

use super::{
    record::{Contents, LAYOUTS, Record},
    tree::{Leaf, Tree},
};
use crate::{
    heap::{pages::Pages, words::pointers},
    spans::{self, Span},
};

pub const TRIES: usize = 4;
/// After so many entries in a row that lead to no sound record, the rest of the leaf is given up.
const MAX_FAULTS: u64 = 1 << 10;
/// The most places that are taken for arenas, and how much of each is searched.
const MAX_ARENAS: usize = 64;
const ARENA_BYTES: u64 = 128 << 10;

pub struct Extents {
    tree: Tree,
    /// Those that are left, last first.
    leaves: Vec<Leaf>,
    /// What all of them stand for.
    covered: Vec<Span>,
    /// The next page to look at.
    cursor: u64,
    /// The first of the entries that have been unsound since the last extent, and their number.
    doubt: Option<(u64, u64)>,

    pub unread_bytes: u64,
}

impl Extents {
    /// `None` if the tree is damaged.
    pub fn new(pages: &mut Pages, tree: Tree) -> Option<Self> {
        let mut leaves = tree.leaves(pages).or_else(|| {
            pages.remap();
            tree.leaves(pages)
        })?;
        let unread = |leaf| {
            let blank = if tree.is_blank(pages, leaf) { tree.page() } else { 0 };
            tree.swapped_bytes(pages, leaf).max(blank)
        };
        let unread_bytes = leaves.iter().map(unread).sum();
        let covered = leaves.iter().map(|leaf| leaf.covers.clone()).collect();
        leaves.reverse();
        Some(Self { tree, leaves, covered, cursor: 0, doubt: None, unread_bytes })
    }

    /// Each ends after the last. It may start before that one's end, if the two have been merged.
    pub fn next(&mut self, pages: &mut Pages) -> Option<Record> {
        loop {
            let leaf = self.leaves.last()?;
            let patient = self.doubt.is_none_or(|(_, faults)| faults < MAX_FAULTS);
            let Some(page) = self.tree.next(pages, leaf, self.cursor).filter(|_| patient) else {
                let end = leaf.covers.end;
                self.leaves.pop();
                self.resolve(pages, end);
                continue;
            };
            self.cursor = page + self.tree.page();
            match (0..TRIES).find_map(|nth| self.at(pages, page, nth > 0)) {
                Some(Some(record)) => {
                    self.resolve(pages, record.span.start);
                    self.cursor = record.span.end;
                    self.check_neighbours(pages, &record);
                    return Some(record);
                }
                Some(None) => {}
                None => self.doubt.get_or_insert((page, 0)).1 += 1,
            }
        }
    }

    /// The record of a page, or `Some(None)` if it has none any more.
    fn at(&self, pages: &mut Pages, page: u64, fresh: bool) -> Option<Option<Record>> {
        let Some(at) = self.tree.record(pages, page, fresh) else { return Some(None) };
        if fresh {
            pages.renew(at..at + Record::stride(self.tree.page()));
        }
        let record = Record::read(pages, at, self.tree.page())
            .filter(|record| record.span.contains(&page))?;
        let ends = [record.span.start, record.span.end - self.tree.page()];
        let filed = |end| end == page || self.tree.record(pages, end, fresh) == Some(at);
        ends.into_iter().all(filed).then_some(Some(record))
    }

    /// A slot that has been cleared hides a whole leaf. Records lie side by side whichever leaves
    /// they are filed in, so some of that leaf's are next to those of another.
    fn check_neighbours(&mut self, pages: &mut Pages, record: &Record) {
        let stride = Record::stride(record.page);
        for at in [record.at.wrapping_sub(stride), record.at + stride] {
            if let Some(Record { span, .. }) = Record::read(pages, at, record.page) {
                self.expect(pages, span);
            }
        }
    }

    /// An arena may have all its extents in one leaf. It lies beside them, and points to some of its
    /// slabs. `variables` are the addresses that jemalloc's own hold.
    pub fn check_arenas(&mut self, pages: &mut Pages, variables: impl Iterator<Item = u64>) {
        let is_apart = |&at: &u64| {
            spans::find(&self.covered, at, |it| it).is_none()
                && pages.mapping(at).is_some_and(|it| !it.is_file())
        };
        let places = variables.filter(is_apart).take(MAX_ARENAS);
        for place in spans::merge(places.map(|at| at..at + ARENA_BYTES)) {
            for (_, at) in pointers(pages, place, |_, _, word| word.is_multiple_of(64)) {
                let is_slab = |record: &Record| {
                    let mut contents = LAYOUTS.iter().map(|layout| layout.contents(record));
                    contents.any(|it| matches!(it, Some(Contents::Slab { settled: true, .. })))
                };
                if let Some(slab) = Record::read(pages, at, self.tree.page()).filter(is_slab) {
                    self.expect(pages, slab.span);
                }
            }
        }
    }

    /// Takes memory that is known to be jemalloc's, and counts it as unread if no leaf stands for it.
    fn expect(&mut self, pages: &Pages, span: Span) {
        if spans::find(&self.covered, span.start, |it| it).is_none()
            && pages.mapping(span.start).is_some_and(|it| !it.is_file() && span.end <= it.range.end)
        {
            self.unread_bytes += span.end - span.start;
        }
    }

    /// Counts what lies between the first unsound entry and `end` as unread.
    fn resolve(&mut self, pages: &Pages, end: u64) {
        if let Some((start, _)) = self.doubt.take().filter(|&(start, _)| start < end) {
            let mapped =
                pages.mapping(start).map_or(start + self.tree.page(), |mapping| mapping.range.end);
            self.unread_bytes += end.min(mapped) - start;
        }
    }
}
