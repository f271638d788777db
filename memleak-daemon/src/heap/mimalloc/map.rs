//! The map of version 3, which leads from each slice of a page to the page's record.

use super::page::{Fields, Page, RECORD_BYTES, Record, SLICE};
use crate::{
    arch::{LARGEST_PAGE, PAGE},
    heap::{
        pages::Pages,
        words::{next_word, pointers},
    },
    spans::Span,
};

/// A part of the map has entries for this many slices.
const ENTRIES: u64 = 1 << 13;
/// The top of the map has a slot for each part, of an address space of at most 48 bits.
const MAX_TOP_BYTES: u64 = (1 << 48) / (ENTRIES * SLICE) * 8;
/// In 3.6, some fields of at most this many bytes come before the slots.
const MAX_PREFACE: u64 = 128;
const MAX_PARTS: usize = 1 << 16;
/// How many entries are tried, to tell whether something is a map.
const WITNESSES: usize = 64;

#[derive(Debug, PartialEq, Eq)]
struct Format {
    fields: Fields,
    start: Start,
    /// The offset of what says where the page's memory came from, and the kinds that it names.
    origin: usize,
    from_kernel: u64,
    from_arena: u64,
}

/// How a record says, at offset 48, where its first block is.
#[derive(Debug, PartialEq, Eq)]
enum Start {
    Address,
    /// In units of so many bytes from the record.
    Distance(u64),
}

const FIELDS: Fields =
    Fields { bytes: 120, size: (40, 8), counts: [16, 18, 20], lists: [8, 24, 32] };
const V3_0: Format =
    Format { fields: FIELDS, start: Start::Address, origin: 96, from_kernel: 4, from_arena: 7 };
const V3_4: Format = Format {
    fields: Fields { bytes: 112, ..FIELDS },
    start: Start::Distance(8),
    origin: 88,
    ..V3_0
};
const V3_6: Format = Format {
    fields: Fields { bytes: 128, size: (32, 8), counts: [40, 56, 58], lists: [16, 24, 64] },
    start: Start::Distance(1),
    origin: 104,
    from_kernel: 3,
    from_arena: 6,
};
static FORMATS: [Format; 3] = [V3_0, V3_4, V3_6];

#[derive(Debug, PartialEq, Eq)]
pub struct Map {
    top: Span,
    format: &'static Format,
}

pub struct Part {
    /// The first address that it stands for.
    start: u64,
    pub entries: Span,
}

/// A page, with its slices.
pub struct Filed {
    pub page: Page,
    pub slices: Span,
    /// The record of its arena, and the address from which that counts its slices.
    pub arena: Option<(u64, u64)>,
}

impl Map {
    /// The first slot points to the part for the lowest addresses, which lies right after the top.
    pub fn find(pages: &mut Pages, data: &Span) -> Vec<Self> {
        let aligned = pointers(pages, data.clone(), |_, _, word| word.is_multiple_of(PAGE));
        let at = |(_, start): (u64, u64)| {
            let top = (start..start + MAX_PREFACE).step_by(8).find_map(|first| {
                let bytes = pages.word(first)?.checked_sub(start)?;
                ((PAGE..=MAX_TOP_BYTES + LARGEST_PAGE).contains(&bytes)
                    && bytes.is_multiple_of(PAGE))
                .then_some(first..start + bytes)
            })?;
            let mut maps = FORMATS.iter().map(|format| Self { top: top.clone(), format });
            maps.find(|map| map.has_a_page(pages))
        };
        aligned.into_iter().filter_map(at).collect()
    }

    fn has_a_page(&self, pages: &mut Pages) -> bool {
        let mut slices = Vec::new();
        for part in self.parts(pages).unwrap_or_default().iter().take(WITNESSES) {
            let after = |slice: &u64| part.next(pages, slice + SLICE);
            slices.extend(std::iter::successors(Some(0), after).take(WITNESSES));
        }
        slices.into_iter().any(|slice| self.page(pages, slice, false).flatten().is_some())
    }

    /// By address. `None` if a slot leads nowhere, or is swapped out.
    pub fn parts(&self, pages: &mut Pages) -> Option<Vec<Part>> {
        let (mut parts, mut rest) = (Vec::new(), self.top.clone());
        while let Some((slot, first)) = next_word(pages, &mut rest, 8, u64::MAX) {
            let writable = pages.mapping(first).is_some_and(|mapping| mapping.writable);
            (writable && first.is_multiple_of(PAGE) && parts.len() < MAX_PARTS).then_some(())?;
            let start = (slot - self.top.start) / 8 * ENTRIES * SLICE;
            parts.push(Part { start, entries: first..first + ENTRIES * 8 });
        }
        (pages.swapped_bytes(self.top.clone()) == 0).then_some(parts)
    }

    /// The page of a slice: `Some(None)` if it has none, and `None` if its record is unsound.
    pub fn page(&self, pages: &mut Pages, slice: u64, fresh: bool) -> Option<Option<Filed>> {
        let Some(at) = self.record(pages, slice, fresh) else { return Some(None) };
        if fresh {
            pages.renew(at..at.saturating_add(RECORD_BYTES));
        }
        // A block with a large alignment lies in the slice after its record's.
        let covers =
            |filed: &Filed| filed.slices.contains(&slice) || slice == at && at < filed.slices.start;
        let Some(filed) = self.format.read(pages, at).filter(covers) else {
            return is_left_over(pages, slice, at).then_some(None);
        };
        let first = filed.slices.start;
        let filed_there = first == slice || self.record(pages, first, fresh) == Some(at);
        if filed_there { Some(Some(filed)) } else { filed.may_be_freed().then_some(None) }
    }

    fn record(&self, pages: &mut Pages, slice: u64, fresh: bool) -> Option<u64> {
        let slot = self.top.start + slice / SLICE / ENTRIES * 8;
        let part = pages.word(slot).filter(|&part| part != 0 && slot < self.top.end)?;
        let entry = part.checked_add(slice / SLICE % ENTRIES * 8)?;
        if fresh {
            pages.forget(entry..entry.saturating_add(8));
        }
        pages.word(entry).filter(|&record| record != 0)
    }
}

/// 3.0.1 never clears an entry. Its records are at the start of their pages, so a damaged one is
/// noticed at that slice, unless the memory has been given back.
fn is_left_over(pages: &mut Pages, slice: u64, record: u64) -> bool {
    let mut gone = || pages.word(slice).is_none() && pages.swapped_bytes(slice..slice + PAGE) == 0;
    record.is_multiple_of(SLICE) && (record < slice || record == slice && gone())
}

impl Filed {
    /// Whether it is empty, and of the kind whose record can outlive it among newer pages.
    pub fn may_be_freed(&self) -> bool {
        let counts = &self.page.counts;
        let empty = counts.is_blank() || counts.used == 0 && counts.lists != [0; 3];
        empty && self.page.at.is_multiple_of(SLICE)
    }
}

impl Part {
    /// The first slice, from `from` on, that has an entry.
    pub fn next(&self, pages: &mut Pages, from: u64) -> Option<u64> {
        let skipped = from.saturating_sub(self.start) / SLICE * 8;
        let mut rest = self.entries.start + skipped..self.entries.end;
        let (entry, _) = next_word(pages, &mut rest, 8, u64::MAX)?;
        Some(self.start + (entry - self.entries.start) / 8 * SLICE)
    }
}

impl Format {
    fn read(&'static self, pages: &mut Pages, at: u64) -> Option<Filed> {
        let record = Record::read(pages, at, &self.fields)?;
        let counts = record.counts(&self.fields);
        let start = match self.start {
            Start::Address => record.field((48, 8)),
            Start::Distance(unit) => at + record.field((48, 4)) * unit,
        };
        let field = |offset, width| record.field((self.origin + offset, width));
        let (first, source, kind) = (start / SLICE * SLICE, field(0, 8), field(16, 4));
        let (end, arena) = if kind == self.from_arena {
            let base = first.checked_sub(field(8, 4) * SLICE)?;
            (first.checked_add(field(12, 4) * SLICE)?, Some((source, base)))
        } else {
            let end = counts.size.checked_mul(counts.reserved)?.checked_add(start)?;
            let within = source <= start && end - source <= field(8, 8);
            let end = end.checked_next_multiple_of(SLICE).filter(|_| within);
            (end.filter(|_| (self.from_kernel..self.from_arena).contains(&kind))?, None)
        };
        let room = if arena.is_some() { end } else { start + counts.size * counts.reserved };
        let page = Page { at, fields: &self.fields, counts, area: start..room };
        page.is_sound(2 * SLICE).then_some(Filed { page, slices: first..end, arena })
    }
}
