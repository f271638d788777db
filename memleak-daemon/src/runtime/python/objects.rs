//! Reads strings, tuples and dicts. Any of them may be damaged, or changing.

use super::layout::{LENGTH, Layout};
use crate::runtime::memory::Memory;

/// Longer names are cut.
pub const LONGEST_NAME: u64 = 200;
/// A name is looked for among so many of a dict's first entries.
const SEARCHED: u64 = 256;
const TEXT_STATE: u64 = 32;
const COMPACT: u64 = 0x20;
const ASCII: u64 = 0x40;
pub const DICT_KEYS: u64 = 32;
pub const DICT_VALUES: u64 = 40;

/// A dict's table of entries.
#[derive(Clone, Copy)]
pub struct Entries {
    pub count: u64,
    /// The address of the first key, and the step to the next. A value follows its key.
    first: u64,
    step: u64,
}

impl Entries {
    /// How many of them lie before an address.
    pub fn before(self, end: u64) -> u64 {
        self.count.min(end.saturating_sub(self.first).div_ceil(self.step))
    }

    pub fn key(self, memory: &mut impl Memory, nth: u64) -> Option<u64> {
        memory.word(self.first.wrapping_add(nth.wrapping_mul(self.step)))
    }

    pub fn value(self, memory: &mut impl Memory, nth: u64) -> u64 {
        memory.field(self.first, nth.wrapping_mul(self.step).wrapping_add(8))
    }
}

impl Layout {
    /// The first `most` characters of a `str`.
    pub fn text(&self, memory: &mut impl Memory, object: u64, most: u64) -> Option<String> {
        let state = memory.word(object.wrapping_add(TEXT_STATE))?;
        let width = Some(state >> 2 & 7).filter(|width| [1, 2, 4].contains(width))?;
        let start = match (state & COMPACT != 0, state & ASCII != 0) {
            (true, true) => object.wrapping_add(self.text.0),
            (true, false) => object.wrapping_add(self.text.1),
            (false, _) => memory.field(object, self.text.1),
        };
        let mut bytes = vec![0; (memory.field(object, LENGTH).min(most) * width) as usize];
        let character = |bytes: &[u8]| {
            let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        memory
            .read(start, &mut bytes)
            .then(|| bytes.chunks(width as usize).map(character).collect())
    }

    pub fn name(&self, memory: &mut impl Memory, object: u64) -> Option<String> {
        self.text(memory, object, LONGEST_NAME)
    }

    pub fn item(&self, memory: &mut impl Memory, tuple: u64, nth: u64) -> u64 {
        memory.field(tuple, self.tuple_items.wrapping_add(nth.wrapping_mul(8)))
    }

    /// `keys` is what a dict, or a class, points to.
    pub fn entries(&self, memory: &mut impl Memory, keys: u64) -> Entries {
        let shape = memory.field(keys, 8);
        let (count, indices, has_hashes) = if self.minor < 11 {
            let width = [0xff, 0xffff, 0xffff_ffff].iter().filter(|&&most| shape > most).count();
            (memory.field(keys, 32), (shape << width).wrapping_add(40), true)
        } else {
            (memory.field(keys, 24), 32 + (1 << (shape >> 8 & 63)), shape >> 16 & 0xff == 0)
        };
        let first = keys.wrapping_add(indices).wrapping_add(if has_hashes { 8 } else { 0 });
        Entries { count, first, step: if has_hashes { 24 } else { 16 } }
    }

    /// Where the values begin, in the block of a dict or an instance that shares its keys.
    pub fn values(&self, block: u64) -> u64 {
        block.wrapping_add(if self.minor < 13 { 0 } else { 8 })
    }

    /// The value of a name in the dict of a class or a module.
    pub fn look_up(&self, memory: &mut impl Memory, dict: u64, name: &str) -> Option<u64> {
        let keys = memory.field(dict, DICT_KEYS);
        let entries = self.entries(memory, keys);
        let found = (0..entries.count.min(SEARCHED)).find(|&nth| {
            let key = entries.key(memory, nth).unwrap_or(0);
            memory.field(key, LENGTH) == name.len() as u64
                && self.name(memory, key).is_some_and(|key| key == name)
        });
        Some(entries.value(memory, found?))
    }
}
