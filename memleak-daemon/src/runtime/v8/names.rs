//! Reads strings, and the names of functions and variables.

use super::layout::{Layout, STRINGS, small, untagged};
use crate::runtime::memory::Memory;

const LONGEST_NAME: u64 = 256;
pub const STRING_LENGTH: u64 = 12;
/// Where a string has its characters, or the first string that it is made of.
pub const STRING_BODY: u64 = 16;
/// The bits of a string's type: its form, whether it has a byte a character, and whether the
/// address of its characters is only in the program's own record.
pub const FORM: u64 = 7;
pub const ONE_BYTE: u64 = 8;
const UNCACHED: u64 = 0x10;
pub const PLAIN: u64 = 0;
const JOINED: u64 = 1;
const EXTERNAL: u64 = 2;
const SLICED: u64 = 3;
const THIN: u64 = 5;
const MOST_PIECES: usize = 4096;
/// Where a scope has its count of variables. With that many, it has their names in a table.
const LOCAL_COUNT: u64 = 24;
const TABLED: u64 = 75;
/// The low bits of its flags are its kind.
const FLAGS: u64 = 8;

impl Layout {
    /// The first `most` UTF-16 units of a string.
    pub fn units(&self, memory: &mut impl Memory, reference: u64, most: u64) -> Option<Vec<u16>> {
        let (mut units, mut pieces) = (Vec::new(), vec![(reference, 0, most)]);
        for _ in 0..MOST_PIECES {
            let Some((reference, from, wanted)) = pieces.pop() else { return Some(units) };
            let (string, kind) =
                self.object(memory, reference).filter(|it| STRINGS.contains(&it.1))?;
            let length = memory
                .int(string, STRING_LENGTH)?
                .saturating_sub(from)
                .min(wanted)
                .min(most - units.len() as u64);
            let [first, second] = [0, 8].map(|offset| memory.field(string, STRING_BODY + offset));
            let characters = match kind & FORM {
                _ if length == 0 => continue,
                PLAIN => string + STRING_BODY,
                EXTERNAL if kind & UNCACHED == 0 => second,
                THIN | SLICED => {
                    pieces.push((
                        first,
                        from + if kind & FORM == SLICED { second >> 32 } else { 0 },
                        length,
                    ));
                    continue;
                }
                JOINED if from == 0 => {
                    pieces.extend([(second, 0, length), (first, 0, length)]);
                    continue;
                }
                _ => return None,
            };
            let width = if kind & ONE_BYTE == 0 { 2 } else { 1 };
            let bytes = memory.bytes(characters.wrapping_add(width * from), width * length)?;
            let unit =
                |bytes: &[u8]| u16::from_le_bytes([bytes[0], bytes.get(1).copied().unwrap_or(0)]);
            units.extend(bytes.chunks(width as usize).map(unit));
        }
        None
    }

    /// `None` for an empty one.
    pub fn text(&self, memory: &mut impl Memory, reference: u64, most: u64) -> Option<String> {
        let units = self.units(memory, reference, most).filter(|units| !units.is_empty())?;
        Some(String::from_utf16_lossy(&units))
    }

    /// Of a function's description: its own name, or else the one that it was first assigned to.
    pub fn function_name(&self, memory: &mut impl Memory, shared: u64) -> Option<String> {
        let reference = memory.field(shared, self.name);
        let Some(scope) = self.typed(memory, shared, self.name, self.types.scope) else {
            return self.text(memory, reference, LONGEST_NAME);
        };
        // They follow the variables, each of which has a name and a number, and a few more numbers.
        let count = small(memory, scope, LOCAL_COUNT);
        let after = self.first_local(scope) + 8 * (count + if count < TABLED { count } else { 1 });
        let fields = [0, 8, 16, 24, 32].map(|offset| memory.field(after, offset));
        for reference in fields.into_iter().filter(|&it| untagged(it).is_some()) {
            self.object(memory, reference).filter(|it| STRINGS.contains(&it.1))?;
            if let Some(name) = self.text(memory, reference, LONGEST_NAME) {
                return Some(name);
            }
        }
        None
    }

    fn first_local(&self, scope: u64) -> u64 {
        scope + FLAGS + 8 * self.locals
    }

    /// The names of a scope's variables, in the order that its contexts have them last.
    pub fn variables(&self, memory: &mut impl Memory, scope: u64) -> Vec<Option<String>> {
        let (count, mut first) = (small(memory, scope, LOCAL_COUNT), self.first_local(scope));
        // A module's scope may have one more number before them.
        first += if untagged(memory.field(first, 0)).is_none() { 8 } else { 0 };
        if count >= TABLED {
            return self.tabled(memory, first, count).unwrap_or_default();
        }
        let name = |nth: u64| {
            let reference = memory.field(first, 8 * nth);
            self.text(memory, reference, LONGEST_NAME)
        };
        (0..count).map(name).collect()
    }

    /// The table has each name followed by its place.
    fn tabled(
        &self,
        memory: &mut impl Memory,
        field: u64,
        count: u64,
    ) -> Option<Vec<Option<String>>> {
        let table = untagged(memory.word(field)?).filter(|_| count <= MOST_PIECES as u64)?;
        let mut names = vec![None; count as usize];
        for nth in 0..small(memory, table, 8).min(16 * count) {
            let [key, place] = [16, 24].map(|offset| memory.field(table, offset + 8 * nth));
            if let Some(name) = self.text(memory, key, LONGEST_NAME) {
                *names.get_mut((place >> 32) as usize)? = Some(name);
            }
        }
        Some(names)
    }
}
