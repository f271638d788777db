//! The two words before each of glibc's blocks.

use crate::arch::PAGE;

/// From the start of a chunk to its block. Chunks are aligned to it too.
pub const HEADER: u64 = 16;
pub const SMALLEST: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The size of the chunk before, if that is free. In a mapped chunk, its offset in the mapping.
    pub before: u64,
    /// The chunk's size, with three flags.
    pub word: u64,
}

impl Header {
    pub fn size(self) -> u64 {
        self.word & !7
    }

    pub fn follows_used(self) -> bool {
        self.word & 1 != 0
    }

    pub fn is_mapped(self) -> bool {
        self.word & 2 != 0
    }

    /// Only a chunk in use is sure to say so.
    pub fn in_thread_arena(self) -> bool {
        self.word & 4 != 0
    }

    /// Whether it can be that of a chunk in an arena, with `room` from its start to the arena's end.
    pub fn fits(self, room: u64) -> bool {
        let size = self.size();
        !self.is_mapped() && size.is_multiple_of(HEADER) && size >= SMALLEST && size <= room
    }

    /// If it is that of a chunk which lies `offset` bytes into a mapping of its own: the length of
    /// the mapping, and the bytes that the program may use.
    pub fn mapping(self, offset: u64) -> Option<(u64, u64)> {
        // Since 2.43 the lowest bit marks huge pages.
        if self.word & 7 != 2 || self.before & !1 != offset || self.size() < SMALLEST {
            return None;
        }
        let end = offset.checked_add(self.size()).filter(|end| *end < 1 << 56)?;
        match end % PAGE {
            0 => Some((end, self.size() - HEADER)),
            // Since 2.43 the size leaves room for a next header, of which the block has a word.
            rest if rest == PAGE - HEADER => Some((end + HEADER, self.size() - 8)),
            _ => None,
        }
    }
}
