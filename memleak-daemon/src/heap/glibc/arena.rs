//! Finds the main arena and malloc's settings in a file's data, and the other arenas from there.

use super::header::Header;
use crate::{
    arch::PAGE,
    heap::{pages::Pages, reader::NotUnderstood},
    spans::Span,
};

const BINS: u64 = 127;
/// From an arena's start to its bins: with fast bins; without a flag before those, in 2.26; and without
/// them, since 2.43.
const BINS_AT: [u64; 3] = [112, 104, 24];
const FAST_BINS: u64 = 10;
/// These count from the bins.
const NEXT: u64 = BINS * 16 + 16;
const SYSTEM_BYTES: u64 = NEXT + 24;
const END: u64 = NEXT + 40;
const MAX_ARENAS: usize = 1 << 16;
/// The settings come from the same source file as the main arena, so they lie this near it.
const NEAR: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arena {
    pub start: u64,
    bins: u64,
}

impl Arena {
    pub fn end(self) -> u64 {
        self.bins + END
    }

    /// The address of the word that points to the last chunk.
    pub fn top(self) -> u64 {
        self.bins - 16
    }

    /// The address of the count of bytes that it has from the system.
    pub fn system_bytes(self) -> u64 {
        self.bins + SYSTEM_BYTES
    }

    /// The address of each fast bin, and the size of its chunks.
    pub fn fast_bins(self) -> impl Iterator<Item = (u64, u64)> {
        (self.top().saturating_sub(8 * FAST_BINS).max(self.start + 8)..self.top())
            .step_by(8)
            .zip((32..).step_by(16))
    }

    pub fn is_contiguous(self, pages: &mut Pages) -> bool {
        pages.word(self.start).is_some_and(|lock_and_flags| lock_and_flags >> 32 & 2 == 0)
    }

    /// The others, if their list leads back to this one.
    pub fn others(self, pages: &mut Pages) -> Option<Vec<Self>> {
        let (mut others, mut last) = (Vec::new(), self);
        while others.len() < MAX_ARENAS {
            let start = fresh(pages, last.bins + NEXT)?;
            if start == self.start {
                return Some(others);
            }
            if pages.mapping(start).is_none_or(|mapping| !mapping.readable) {
                pages.remap();
            }
            // Each follows the header of its first heap, which points to it.
            if start % PAGE > 64 || pages.word(start - start % PAGE)? != start {
                return None;
            }
            last = Self { start, bins: start + (self.bins - self.start) };
            others.push(last);
        }
        None
    }
}

/// One copy of malloc. A process has more after `dlmopen`, or a static program's `dlopen`.
#[derive(Clone, Copy, Debug)]
pub struct Malloc {
    pub main: Arena,
    /// The address of the setting that says where the main arena's memory starts.
    pub base: u64,
    mapped_count: u64,
}

impl Malloc {
    /// `data` is what a file initializes: a main arena starts out pointing to itself.
    pub fn find(pages: &mut Pages, data: Span) -> Result<Option<Self>, NotUnderstood> {
        let (mut at, mut empty, mut likely) = (data.start.next_multiple_of(8), Vec::new(), false);
        while at < data.end {
            let Some(page) = pages.rest_of_page(at) else {
                at = (at + 1).next_multiple_of(PAGE);
                continue;
            };
            // An empty bin points to a chunk whose links would be the bin itself.
            let words = (at..).step_by(8).zip(page.as_chunks().0);
            let own = words.filter(|(at, word)| u64::from_le_bytes(**word) == at.wrapping_sub(16));
            empty.extend(own.map(|(at, _)| at));
            at += page.len() as u64;
        }
        empty.retain(|&bin| bin > PAGE && pages.word(bin + 8) == Some(bin - 16));
        for (nth, &last) in empty.iter().enumerate() {
            // No size belongs in the last bin, and no bin follows it.
            let bins = last - (BINS - 1) * 16;
            if empty.get(nth + 1) == Some(&(last + 16)) {
                continue;
            }
            likely |= nth >= 64 && empty[nth - 64] >= bins;
            let mut layouts = BINS_AT.map(|at| Arena { start: bins - at, bins }).into_iter();
            let sound = |arena: &Arena| has_bins(pages, bins) && arena.others(pages).is_some();
            if let Some(main) = layouts.find(sound) {
                return Self::around(pages, main).map(Some).ok_or_else(unknown);
            }
        }
        if likely { Err(unknown()) } else { Ok(None) }
    }

    fn around(pages: &mut Pages, main: Arena) -> Option<Self> {
        let near =
            (0..NEAR).step_by(8).flat_map(|by| [main.start.wrapping_sub(by), main.end() + by]);
        near.filter(|&base| (PAGE..1 << 56).contains(&base)).find_map(|base| {
            let mut word = |offset| pages.word(base.wrapping_add_signed(offset));
            let (start, bins, largest, each) = (word(0)?, word(8)?, word(16)?, word(24)?);
            let caches = (1..=76).contains(&bins)
                && (bins.min(64) * 16).abs_diff(largest.min(1040)) <= 32
                && each <= u16::MAX.into();
            // A small count lay where 2.35 put the size of huge pages, and then their flags.
            let mapped_count = base - if (1..PAGE).contains(&word(-48)?) { 32 } else { 36 };
            let mut int = |nth: u64| pages.array(mapped_count + nth * 4).map(u32::from_le_bytes);
            // Any change to the most mapped chunks allowed also fixes the threshold for them.
            let (allowed, most, fixed) = (int(1)?, int(2)?, int(3)?);
            let counts = fixed <= 1 && (fixed == 1 || allowed == 1 << 16) && most < 1 << 24;
            let placed = match start {
                0 => pages.word(main.system_bytes())? == 0,
                _ => pages.mapping(start).is_some_and(|it| it.writable && !it.is_file()),
            };
            (caches && counts && placed).then_some(Self { main, base, mapped_count })
        })
    }

    /// 2.43 sets its arena up even when another allocator serves the program.
    pub fn is_used(self, pages: &mut Pages) -> bool {
        pages.word(self.main.system_bytes()) != Some(0)
            || pages.word(self.main.bins + NEXT) != Some(self.main.start)
            || self.mapped(pages) != Some((0, 0))
    }

    /// How many chunks have mappings of their own, and the length of those together.
    pub fn mapped(self, pages: &mut Pages) -> Option<(u64, u64)> {
        let bytes = fresh(pages, self.base - 16)?;
        Some((u32::from_le_bytes(pages.array(self.mapped_count)?).into(), bytes))
    }
}

fn unknown() -> NotUnderstood {
    NotUnderstood("its main arena is damaged, or not laid out as in glibc 2.26 to 2.43".into())
}

/// Whether both ends of every bin could be chunks.
fn has_bins(pages: &mut Pages, bins: u64) -> bool {
    (bins..bins + BINS * 16).step_by(8).all(|at| {
        let empty = at - (at - bins) % 16 - 16;
        pages.word(at).is_some_and(|end| end == empty || end > PAGE && end.is_multiple_of(16))
    })
}

/// A word as it is now.
pub fn fresh(pages: &mut Pages, address: u64) -> Option<u64> {
    pages.forget(address..address.saturating_add(8));
    pages.word(address)
}

#[inline]
pub fn header(pages: &mut Pages, chunk: u64) -> Option<Header> {
    let both = u128::from_le_bytes(pages.array(chunk)?);
    Some(Header { before: both as u64, word: (both >> 64) as u64 })
}
