//! The record of what mimalloc calls a page: some slices, cut into blocks of one size.

use crate::{heap::pages::Pages, spans::Span};

pub const SLICE: u64 = 64 << 10;
/// No version's record is longer.
pub const RECORD_BYTES: u64 = 128;
pub const TRIES: usize = 4;
const MAX_ADDRESS: u64 = 1 << 48;

/// A field's offset and width.
pub type Field = (usize, usize);

/// Where one version keeps what every version has.
#[derive(Debug, PartialEq, Eq)]
pub struct Fields {
    pub bytes: usize,
    pub size: Field,
    /// The offsets of the 16-bit counts, and of the lists, in the order of `Counts`.
    pub counts: [usize; 3],
    pub lists: [usize; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub size: u64,
    /// The blocks handed out, with those that other threads have freed since.
    pub used: u64,
    /// The blocks that have been set up, and those that there is room for.
    pub capacity: u64,
    pub reserved: u64,
    /// The owner's two lists of free blocks, and that of the blocks that other threads have freed.
    pub lists: [u64; 3],
}

/// A record's bytes, as of one moment.
pub struct Record([u8; RECORD_BYTES as usize]);

#[derive(Clone, Debug)]
pub struct Page {
    /// Where its record is.
    pub at: u64,
    pub fields: &'static Fields,
    pub counts: Counts,
    /// From its first block to the end of its last slice.
    pub area: Span,
}

impl Record {
    pub fn read(pages: &mut Pages, at: u64, fields: &Fields) -> Option<Self> {
        let mut bytes = [0; RECORD_BYTES as usize];
        (at < MAX_ADDRESS && pages.read(at, &mut bytes[..fields.bytes])).then_some(Self(bytes))
    }

    pub fn field(&self, (offset, width): Field) -> u64 {
        self.0[offset..offset + width].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
    }

    pub fn counts(&self, fields: &Fields) -> Counts {
        let [used, capacity, reserved] = fields.counts.map(|offset| self.field((offset, 2)));
        // The last list has flags in its lowest bits.
        let lists = fields.lists.map(|offset| self.field((offset, 8)) & !3);
        Counts { size: self.field(fields.size), used, capacity, reserved, lists }
    }
}

impl Counts {
    /// Whether the page has no blocks yet, or none any more.
    pub fn is_blank(&self) -> bool {
        self.capacity == 0 && self.used == 0
    }

    pub fn is_ordered(&self) -> bool {
        self.used <= self.capacity && self.capacity <= self.reserved
    }
}

impl Page {
    /// Whether its blocks fill its area. A single block may leave up to `slack` bytes of it.
    pub fn is_sound(&self, slack: u64) -> bool {
        let Counts { size, reserved, .. } = self.counts;
        let room = self.area.end.saturating_sub(self.area.start);
        self.counts.is_ordered()
            && self.area.end < MAX_ADDRESS
            && (8..=room).contains(&size)
            && (size | self.area.start).is_multiple_of(8)
            && (reserved == room / size || reserved == 1 && room - size <= slack)
    }
}
