//! The record of one extent, and what it means in each build.

use smallvec::SmallVec;

use crate::{heap::pages::Pages, spans::Span};

/// jemalloc's page is fixed when it is built. Builds for arm64 often take the largest that a kernel may.
pub const PAGES: [u64; 3] = [4 << 10, 64 << 10, 16 << 10];
/// Blocks of so many pages and more have an extent each.
pub const LARGE: u64 = 4;
/// Where a slab's record has a bit for each free block.
const BITS_AT: u64 = 64;
const MOST_BITS_BYTES: usize = 1024;
const SLAB: u64 = 1 << 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Where the record itself is.
    pub at: u64,
    pub span: Span,
    /// A large block starts at a random place in its first page.
    pub address: u64,
    bits: u64,
    pub page: u64,
    /// For a slab, a bit for each free block.
    free: SmallVec<[u64; 8]>,
}

/// What varies between builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Where the size class lies in a record's flags. The state is below it, from bit 16 or 17.
    class_shift: u32,
    state_shift: u32,
    /// The step between the smallest size classes. The jemalloc in Redis's own builds has 8.
    quantum: u64,
}

/// 5.3, then 5.2.
pub const LAYOUTS: [Layout; 4] = [
    Layout { class_shift: 20, state_shift: 17, quantum: 16 },
    Layout { class_shift: 20, state_shift: 17, quantum: 8 },
    Layout { class_shift: 18, state_shift: 16, quantum: 16 },
    Layout { class_shift: 18, state_shift: 16, quantum: 8 },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Dirty, muzzy, retained, or on its way from one of these.
    Free,
    /// Blocks of one size. `settled` is whether the count of free ones agrees with their bits.
    Slab { size: u64, settled: bool },
    /// One block, of at most its class's size. A small block that the profiler samples is one too.
    Large { class: u64 },
}

impl Record {
    /// `None` unless it describes some whole pages.
    pub fn read(pages: &mut Pages, at: u64, page: u64) -> Option<Self> {
        let mut bytes = [0; BITS_AT as usize + MOST_BITS_BYTES];
        let bytes = &mut bytes[..(BITS_AT + page / 64) as usize];
        pages.read(at, bytes).then_some(())?;
        let words = bytes.as_chunks().0;
        let word = |nth: usize| u64::from_le_bytes(words[nth]);
        let start = word(1) / page * page;
        let span = start..start.checked_add(word(2) / page * page)?;
        (start > 0 && !span.is_empty() && span.end <= 1 << 48).then(|| Self {
            at,
            span,
            address: word(1),
            bits: word(0),
            page,
            free: (BITS_AT as usize / 8..words.len()).map(word).collect(),
        })
    }

    /// How far apart records lie. With more than 512 bits, a few words follow that sum those up.
    pub fn stride(page: u64) -> u64 {
        let sums = if page > PAGES[0] { 8 } else { 0 };
        (BITS_AT + page / 64 + sums).next_multiple_of(128)
    }

    pub fn bytes(&self) -> u64 {
        self.span.end - self.span.start
    }

    pub fn is_free(&self, block: u64) -> bool {
        self.free[block as usize / 64] >> (block % 64) & 1 == 1
    }
}

impl Layout {
    /// `None` if the record contradicts itself.
    pub fn contents(self, record: &Record) -> Option<Contents> {
        let field = |shift: u32, width: u32| record.bits >> shift & ((1 << width) - 1);
        let (index, bytes) = (field(self.class_shift, 8), record.bytes());
        let (page, large) = (record.page, LARGE * record.page);
        let active = field(self.state_shift, self.class_shift - self.state_shift) == 0;
        if index == self.classes() {
            return Some(Contents::Free);
        }
        let size = self.class(index).filter(|_| active)?;
        if record.bits & SLAB == 0 {
            let least = if size < large { size } else { self.class(index - 1)? + 1 };
            let fits = (least..=size.max(large) + page).contains(&bytes);
            return fits.then_some(Contents::Large { class: size });
        }
        // A slab is the fewest pages that its blocks fill exactly.
        let count = page >> size.trailing_zeros().min(page.ilog2());
        if size >= large || bytes != count * size || record.address != record.span.start {
            return None;
        }
        let words = &record.free[..count.div_ceil(64) as usize];
        let stray = count < 64 && words[0] >> count != 0;
        let free: u32 = words.iter().map(|word| word.count_ones()).sum();
        let counted = field(self.class_shift + 8, page.ilog2() - 2);
        (!stray && counted <= count)
            .then_some(Contents::Slab { size, settled: counted == u64::from(free) })
    }

    /// Classes go 8, then by the quantum, then in four steps to each doubling.
    fn class(self, index: u64) -> Option<u64> {
        let Some(nth) = index.checked_sub(self.tiny()) else { return Some(8) };
        let (group, step) = (nth / 4, nth % 4 + 1);
        (index < self.classes()).then(|| match group {
            0 => step * self.quantum,
            _ => (4 + step) * (self.quantum << (group - 1)),
        })
    }

    fn tiny(self) -> u64 {
        (self.quantum > 8).into()
    }

    /// How many classes there are, which is also the class of a free extent. They stop below 2⁶³.
    fn classes(self) -> u64 {
        self.tiny() + 4 * u64::from(62 - self.quantum.ilog2()) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_classes_are_those_of_the_manual() {
        let classes =
            |layout: Layout| (0..256).filter_map(|it| layout.class(it)).collect::<Vec<_>>();
        let (usual, fine) = (classes(LAYOUTS[0]), classes(LAYOUTS[1]));
        assert_eq!(usual[..11], [8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192]);
        assert_eq!(fine[..11], [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112]);
        assert_eq!((usual[36], usual.len(), fine[39], fine.len()), (16 << 10, 232, 16 << 10, 235));
        assert_eq!(usual.last(), Some(&(7 << 60)));
    }
}
