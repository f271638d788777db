//! What the start of a block looks like, in a form that keeps none of its contents.

use serde::{Deserialize, Serialize};

pub const WORDS: usize = 8;
/// The kinds of word: zero, a small number, an address, text, and any other.
pub const KINDS: usize = 5;
const SMALL: u16 = 1;
const ADDRESS: u16 = 2;
const HASH_BITS: u32 = 13;

/// Each word's kind, and a short hash of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look([u16; WORDS]);

impl Look {
    pub const BYTES: usize = 8 * WORDS;

    /// Missing bytes count as zeros.
    pub fn of(bytes: &[u8]) -> Self {
        Self::of_words(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes))
    }

    pub fn of_words(words: impl Iterator<Item = u64>) -> Self {
        let mut look = Self::default();
        for (digest, word) in look.0.iter_mut().zip(words) {
            let kind = match word {
                0 => 0,
                1..0x1_0000_0000 => SMALL,
                0x1_0000_0000..0x1_0000_0000_0000 => ADDRESS,
                _ if word.to_le_bytes().iter().all(|byte| (b' '..=b'~').contains(byte)) => 3,
                _ => 4,
            };
            let hash = (word ^ word >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS);
            *digest = kind << HASH_BITS | hash as u16;
        }
        look
    }

    /// Whether the two agree in as much as a block of this size holds.
    pub fn matches(&self, other: &Self, size: u64) -> bool {
        self.0.iter().zip(other.0).take(words(size)).all(|(a, b)| *a == b)
    }

    /// For an object that begins with a count of references, which is then left out. `None` if that
    /// is zero, or a free block's link.
    pub fn of_counted(mut self) -> Option<Self> {
        let is_alive = self.0[0] >> HASH_BITS == SMALL;
        self.0[0] = SMALL << HASH_BITS;
        is_alive.then_some(self)
    }

    /// The hash of the first word, if that is an address.
    pub fn head(&self) -> Option<usize> {
        (self.0[0] >> HASH_BITS == ADDRESS).then_some(usize::from(self.0[0]) % (1 << HASH_BITS))
    }

    /// Those of the words that a block of this size holds, each below [`KINDS`].
    pub fn kinds(&self, size: u64) -> impl Iterator<Item = usize> {
        self.0.into_iter().take(words(size)).map(|it| usize::from(it >> HASH_BITS) % KINDS)
    }
}

fn words(size: u64) -> usize {
    (size / 8).min(WORDS as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_blocks_own_words_count() {
        let look = |words: [u64; 5]| Look::of(words.map(u64::to_le_bytes).as_flattened());
        let text = u64::from_le_bytes(*b"GET /a b");
        let first = look([0, 7, 0x7f00_1234_5670, text, u64::MAX]);
        assert_eq!(Vec::from_iter(first.kinds(40)), [0, 1, 2, 3, 4]);
        let later = look([0, 7, 0x7f00_1234_5670, text + 1, 0]);
        assert!(first.matches(&later, 24) && !first.matches(&later, 32));
    }
}
