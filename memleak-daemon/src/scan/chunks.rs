//! Recognizes glibc's chunks as memory streams past, which gives the bounds of untraced blocks.
//!
//! A chunk's size word lies just before its block, and adding the size leads to the next. Where
//! that chain breaks (a foreign `sbrk`, a change during the scan) the walk searches for another.

use crate::{arch::PAGE, heap::ChunkHeader, spans::Span, target::ARENA};

/// A chain this long is no accident.
const CONVINCING: usize = 8;

#[derive(Default)]
pub struct Walk {
    /// From each size word to the next.
    chunks: Vec<Span>,
    /// Where the next size word should be.
    next: u64,
    limit: u64,
    arena: bool,
    /// How many of the last chunks form one chain.
    chain: usize,
}

impl Walk {
    /// Starts on an anonymous mapping. `brk` says that it is the program's data segment.
    pub fn enter(&mut self, mapping: &Span, brk: bool) {
        self.break_chain();
        self.arena = brk || mapping.start.is_multiple_of(ARENA);
        (self.next, self.limit) = (mapping.start + 8, mapping.end);
    }

    /// Takes the mapping's next resident pages.
    pub fn feed(&mut self, address: u64, words: &[u64]) {
        if self.next < address {
            self.break_chain();
            self.next = address + 8;
        }
        while let index = ((self.next - address) / 8) as usize
            && let Some(&word) = words.get(index)
        {
            let header = ChunkHeader { before: words[index - 1], word };
            let (size, room) = (header.size(), self.limit.saturating_sub(self.next) + 8);
            let alone = header.mapping(0).filter(|it| self.next % PAGE == 8 && it.0 <= room);
            if let Some((length, usable)) = alone {
                self.break_chain();
                self.chunks.push(self.next..self.next + 8 + usable);
                self.next += length;
            } else if self.arena && header.fits(room) && (self.chain > 0 || header.follows_used()) {
                let last = size == room;
                self.chunks.push(self.next..self.next + size - if last { 8 } else { 0 });
                self.chain = if last { 0 } else { self.chain + 1 };
                self.next += size;
            } else {
                self.break_chain();
                self.next += if self.arena { 16 } else { PAGE };
            }
        }
    }

    fn break_chain(&mut self) {
        if self.chain < CONVINCING {
            self.chunks.truncate(self.chunks.len() - self.chain);
        }
        self.chain = 0;
    }

    /// The chunks by address, each from its size word to the end of its usable bytes.
    pub fn finish(mut self) -> Vec<Span> {
        self.break_chain();
        self.chunks.sort_by_key(|chunk| chunk.start);
        self.chunks
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    const BASE: u64 = 0x5500_0000_1000;

    fn walk(words: &[u64], brk: bool) -> Vec<Span> {
        let mut walk = Walk::default();
        walk.enter(&(BASE..BASE + words.len() as u64 * 8), brk);
        for (address, page) in (BASE..).step_by(4096).zip(words.chunks(512)) {
            walk.feed(address, page);
        }
        walk.finish().iter().map(|chunk| chunk.start - BASE..chunk.end - BASE).collect()
    }

    #[test]
    fn follows_an_arena_to_its_top_chunk_past_foreign_data() {
        let mut words = vec![0; 1024];
        (words[1], words[101], words[105], words[111]) = (0x31, 0x21, 0x31, 8192 - 880 + 1);
        assert_eq!(walk(&words, true), [808..840, 840..888, 888..8192]);
        assert_eq!(walk(&words, false), []);
    }

    #[test]
    fn finds_chunks_that_have_their_own_pages() {
        let mut words = vec![0; 2048];
        (words[513], words[1025], words[1537]) = (0x2002, 0x1002, 0x1002);
        assert_eq!(walk(&words, false), [4104..12288, 12296..16384]);
    }

    #[test]
    fn finds_mapped_chunks_whose_size_leaves_out_a_header_as_in_glibc_2_43() {
        let mut words = vec![0; 2048];
        (words[513], words[1536], words[1537]) = (0x1ff2, 1, 0xff2);
        assert_eq!(walk(&words, false), [4104..12280, 12296..16376]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_memory_gives_disjoint_chunks_inside_it(
            words in prop::collection::vec(prop_oneof![0..200u64, Just(0x1002), any::<u64>()], 1024),
        ) {
            let chunks = walk(&words, true);
            prop_assert!(chunks.windows(2).all(|pair| pair[0].end <= pair[1].start));
            prop_assert!(chunks.iter().all(|chunk| chunk.end <= 8192));
        }
    }
}
