//! tcmalloc's tables. It hands out runs of its own pages, each as one block or cut into one size.

use crate::{heap::pages::Pages, spans::Span};

pub const MAX_CLASSES: u64 = 128;
/// The size of a run's record. A list of runs is headed by an empty one.
pub const RUN: u64 = 48;
/// The size of a class's central list, and where in it its number and its two lists of runs are.
pub const CENTRAL: u64 = 1216;
pub const CENTRAL_CLASS: u64 = 8;
pub const CENTRAL_RUNS: [u64; 2] = [16, 16 + RUN];
const ADDRESS_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Class {
    pub size: u64,
    /// The length of its runs.
    pub pages: u64,
    /// How many blocks move between caches at a time.
    pub batch: u64,
}

pub struct Tables {
    /// By number. The first stands for none.
    pub classes: Vec<Class>,
    pub central: u64,
    pub map: PageMap,
    /// The address of the count of bytes that it has from the system.
    pub system_bytes: u64,
    /// The addresses of words that lead to the threads' caches.
    pub threads: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub first: u64,
    pub pages: u64,
    pub free_list: u64,
    /// How many of its blocks are with the program or in a cache.
    pub taken: u64,
    pub class: usize,
    pub is_free: bool,
}

impl Run {
    pub fn read(pages: &mut Pages, record: u64) -> Option<Self> {
        let bytes: [u8; RUN as usize] = pages.array(record)?;
        let word = |nth: usize| u64::from_le_bytes(bytes.as_chunks().0[nth]);
        let (first, length, bits) = (word(0), word(1), word(5));
        let place = bits >> 24 & 3;
        (first < 1 << 36 && (1..1 << 36).contains(&length) && place < 3).then_some(Self {
            first,
            pages: length,
            free_list: word(4),
            taken: bits & 0xffff,
            class: (bits >> 16 & 0xff) as usize,
            is_free: place != 0,
        })
    }

    pub fn end(&self) -> u64 {
        self.first + self.pages
    }
}

/// A tree of two levels, from a page to its run. Inside a free or large run it may be out of date.
#[derive(Clone, Copy, Debug)]
pub struct PageMap {
    pub root: u64,
    /// The logarithm of the size of a page.
    pub shift: u32,
}

impl PageMap {
    pub fn ending_at(end: u64, shift: u32) -> Option<Self> {
        Some(Self { root: end.checked_sub(8 << ((ADDRESS_BITS - shift) / 2))?, shift })
    }

    pub fn root_span(self) -> Span {
        self.root..self.root + (8 << ((ADDRESS_BITS - self.shift) / 2))
    }

    /// How many pages a leaf covers.
    pub fn leaf_pages(self) -> u64 {
        1 << (ADDRESS_BITS - self.shift).div_ceil(2)
    }

    /// The address of a page's entry.
    pub fn entry(self, pages: &mut Pages, page: u64) -> Option<u64> {
        let slot = self.root + page / self.leaf_pages() * 8;
        let leaf = pages.word(slot).filter(|&leaf| leaf != 0 && slot < self.root_span().end)?;
        leaf.checked_add(page % self.leaf_pages() * 8)
    }

    pub fn record(self, pages: &mut Pages, page: u64) -> Option<u64> {
        let entry = self.entry(pages, page)?;
        pages.word(entry).filter(|&record| record != 0)
    }

    /// The run that holds a page, if the entries of its first and last pages agree.
    pub fn run(self, pages: &mut Pages, page: u64) -> Option<Run> {
        let record = self.record(pages, page)?;
        let run = Run::read(pages, record).filter(|run| (run.first..run.end()).contains(&page))?;
        let ends = [run.first, run.end() - 1];
        ends.into_iter().all(|end| self.record(pages, end) == Some(record)).then_some(run)
    }

    /// Makes the next look at a page's run see what is there now.
    pub fn forget(self, pages: &mut Pages, page: u64) {
        let forget_entry = |pages: &mut Pages, page| {
            let entry = self.entry(pages, page);
            entry.into_iter().for_each(|entry| pages.forget(entry..entry.saturating_add(8)));
        };
        forget_entry(pages, page);
        let Some(record) = self.record(pages, page) else { return };
        pages.forget(record..record.saturating_add(RUN));
        if let Some(run) = Run::read(pages, record) {
            forget_entry(pages, run.first);
            forget_entry(pages, run.end() - 1);
        }
    }
}
