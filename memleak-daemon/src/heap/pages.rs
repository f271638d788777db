//! Reads words from anywhere in an address space, cheaply, and only from resident pages.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::{
    arch::PAGE,
    spans::{self, Span},
    target::{Mapping, space::AddressSpace},
};

/// Copies of pages are kept in a table with this many places, by their page numbers.
const PLACES: usize = 1024;
/// The most pages fetched in one call, while reading runs forward.
const READ_AHEAD: u64 = 32;
/// Residency is asked for a stretch of this many pages at a time.
const STRETCH: u64 = 512;
const MAX_STRETCHES: usize = 4096;
/// How often a pointer to nowhere may have the mappings read again.
const MAX_REMAPS: u32 = 8;
const NO_PAGE: u64 = u64::MAX;

/// The target runs on, so two reads may be from different moments.
pub struct Pages<'a> {
    space: &'a dyn AddressSpace,
    mappings: Vec<Mapping>,
    /// The number of the page in each place.
    held: Vec<u64>,
    bytes: Vec<u8>,
    /// The resident runs of each stretch, by its number.
    stretches: FxHashMap<u64, Vec<Span>>,
    /// The page after the last fetch, and how many that fetched.
    ahead: (u64, u64),
    remaps: u32,
    failure: Option<anyhow::Error>,
}

impl<'a> Pages<'a> {
    pub fn new(space: &'a dyn AddressSpace) -> Result<Self> {
        Ok(Self {
            space,
            mappings: space.mappings()?,
            held: vec![NO_PAGE; PLACES],
            bytes: vec![0; PLACES * PAGE as usize],
            stretches: FxHashMap::default(),
            ahead: (NO_PAGE, 0),
            remaps: 0,
            failure: None,
        })
    }

    /// As they were when this was made, or last remapped.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub fn mapping(&self, address: u64) -> Option<&Mapping> {
        spans::find(&self.mappings, address, |mapping| &mapping.range)
    }

    /// `None` if its page is unmapped, untouched or swapped out.
    #[inline]
    pub fn word(&mut self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        if let Some(whole) = self.rest_of_page(address)?.first_chunk() {
            return Some(*whole);
        }
        let mut bytes = [0; N];
        self.read(address, &mut bytes).then_some(bytes)
    }

    /// A word as it is now, for one that is watched. The copy of its page stays as it was.
    pub fn peek(&mut self, address: u64) -> Option<u64> {
        let (mut bytes, _) = ([0; 8], self.word(address)?);
        self.space
            .copy(address, &mut bytes)
            .is_ok_and(|got| got == 8)
            .then(|| u64::from_le_bytes(bytes))
    }

    /// Returns whether all of them were there. Those that weren't are zeros.
    pub fn read(&mut self, mut address: u64, mut bytes: &mut [u8]) -> bool {
        let mut whole = true;
        while !bytes.is_empty() {
            let length = bytes.len().min((PAGE - address % PAGE) as usize);
            let part = bytes.split_off_mut(..length).unwrap_or_default();
            match self.rest_of_page(address) {
                Some(page) => part.copy_from_slice(&page[..length]),
                None => (whole, ()) = (false, part.fill(0)),
            }
            address = address.saturating_add(length as u64);
        }
        whole
    }

    /// The bytes from an address to the end of its page.
    #[inline]
    pub fn rest_of_page(&mut self, address: u64) -> Option<&[u8]> {
        let (page, size) = (address / PAGE, PAGE as usize);
        let place = page as usize % PLACES;
        if self.held[place] != page {
            self.fetch(page)?;
        }
        Some(&self.bytes[place * size..][..size][(address % PAGE) as usize..])
    }

    /// How many bytes of `span` are in memory. It takes time in proportion to the span's length.
    pub fn resident_bytes(&mut self, span: Span) -> u64 {
        let stretches = span.start / PAGE / STRETCH..span.end.div_ceil(PAGE * STRETCH);
        let length = |run: Span| run.end - run.start;
        let within = |n| spans::clip(self.runs(n), span.clone()).map(length).sum::<u64>();
        stretches.filter(|_| !span.is_empty()).map(within).sum()
    }

    /// How many bytes of `span` are swapped out, and so may hold records that can't be read.
    pub fn swapped_bytes(&mut self, span: Span) -> u64 {
        let whole = span.start / PAGE * PAGE..span.end.saturating_add(PAGE - 1) / PAGE * PAGE;
        let runs = self.space.swapped(&whole).map_err(|error| self.failure = Some(error));
        spans::clip(&runs.unwrap_or_default(), span).map(|run| run.end - run.start).sum()
    }

    /// The first run of resident bytes in `span`, as of now. It skips untouched space quickly.
    pub fn first_resident(&mut self, span: Span) -> Option<Span> {
        let mut rest = span.start - span.start % PAGE..span.end.checked_next_multiple_of(PAGE)?;
        while !span.is_empty() && !rest.is_empty() && self.failure.is_none() {
            match self.space.next_resident(&rest) {
                Ok((runs, looked_to)) if runs.is_empty() => rest.start = looked_to,
                Ok((runs, _)) => return spans::clip(&runs, span).next(),
                Err(error) => self.failure = Some(error),
            }
        }
        None
    }

    /// Makes the next reads of `span` see what is there now.
    pub fn forget(&mut self, span: Span) {
        let pages = span.start / PAGE..span.end.div_ceil(PAGE);
        for page in pages.clone().take(PLACES) {
            let held = &mut self.held[page as usize % PLACES];
            *held = if pages.contains(held) { NO_PAGE } else { *held };
        }
        let stretches = pages.start / STRETCH..pages.end.div_ceil(STRETCH);
        self.stretches.retain(|stretch, _| !stretches.contains(stretch));
    }

    /// The same for a record, which may be in memory that was mapped meanwhile.
    pub fn renew(&mut self, span: Span) {
        if !self.mapping(span.start).is_some_and(|it| it.readable) {
            self.remap_sparingly();
        }
        self.forget(span);
    }

    /// For a pointer to nowhere, which may well be garbage.
    pub fn remap_sparingly(&mut self) {
        if self.remaps < MAX_REMAPS {
            self.remaps += 1;
            self.remap();
        }
    }

    /// Reads the mappings again, for memory that was mapped meanwhile.
    pub fn remap(&mut self) {
        self.stretches.clear();
        match self.space.mappings() {
            Ok(mappings) => self.mappings = mappings,
            Err(error) => self.failure = Some(error),
        }
    }

    /// Fails if the address space went away meanwhile, in which case no result stands.
    pub fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    fn runs(&mut self, stretch: u64) -> &[Span] {
        if self.stretches.len() >= MAX_STRETCHES {
            self.stretches.clear();
        }
        self.stretches.entry(stretch).or_insert_with(|| {
            let start = stretch * STRETCH * PAGE;
            let (mut rest, mut runs) = (start..start.saturating_add(STRETCH * PAGE), Vec::new());
            let next = self.mappings.partition_point(|mapping| mapping.range.end <= start);
            let mapped = self.mappings.get(next).is_some_and(|it| it.range.start < rest.end);
            while mapped && !rest.is_empty() && self.failure.is_none() {
                match self.space.next_resident(&rest) {
                    Ok((found, looked_to)) => (rest.start, ()) = (looked_to, runs.extend(found)),
                    Err(error) => self.failure = Some(error),
                }
            }
            runs
        })
    }

    #[inline(never)]
    fn fetch(&mut self, page: u64) -> Option<()> {
        let (address, place) = (page * PAGE, page as usize % PLACES);
        let mapped = self.mapping(address).filter(|mapping| mapping.readable)?.range.end;
        let resident = match self.space.is_dump() {
            true => mapped,
            false => spans::find(self.runs(page / STRETCH), address, |run| run)?.end,
        };
        let wanted = if page == self.ahead.0 { READ_AHEAD.min(2 * self.ahead.1) } else { 1 };
        let count = wanted.min((mapped.min(resident) - address) / PAGE) as usize;
        let held = &mut self.held[place..(place + count).min(PLACES)];
        let bytes = &mut self.bytes[place * PAGE as usize..][..held.len() * PAGE as usize];
        let copied = self.space.copy(address, bytes).map_err(|error| self.failure = Some(error));
        let got = copied.unwrap_or(0) as u64 / PAGE;
        for (nth, held) in (0..).zip(held) {
            *held = if nth < got { page + nth } else { NO_PAGE };
        }
        self.ahead = (page + got, wanted);
        (got > 0).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::target::space::Bytes;

    const START: u64 = 0x40_0000;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_order_of_reads_gives_what_is_there(
            written in prop::collection::vec(0..3000u64, 1..40),
            reads in prop::collection::vec(prop_oneof![START..START + 3100 * PAGE, any::<u64>()], 40),
        ) {
            let mut space = Bytes::new("400000-1000000 rw-p 00000000 00:00 0");
            for page in written.iter().flat_map(|&first| first..first + 5) {
                space.write(START + page * PAGE + 8, &[page + 1]);
            }
            let mut pages = Pages::new(&space).unwrap();
            let known = space.pages.keys().flat_map(|page| [page + 8, page + PAGE - 4]);
            for address in known.chain(reads) {
                let mut bytes = [0; 8];
                let whole = address < 1 << 56 && space.copy(address, &mut bytes).unwrap() == 8;
                prop_assert_eq!(pages.word(address), whole.then_some(u64::from_le_bytes(bytes)));
            }
            let resident = space.pages.len() as u64 * PAGE;
            prop_assert_eq!(pages.resident_bytes(0..0x200_0000), resident);
        }
    }
}
