//! Decodes the tables from code to places in the source.

use gimli::{EndianSlice, LittleEndian, Reader};

/// An offset in a script, and the inlined call whose script that is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position(pub u64);

impl Position {
    pub fn offset(self) -> Option<u32> {
        (self.0 as u32 >> 1 & 0x3fff_ffff).checked_sub(1).filter(|_| self.0 & 1 == 0)
    }

    pub fn call(self) -> Option<u64> {
        (self.0 >> 31 & 0xffff).checked_sub(1)
    }
}

/// Pairs of steps, in the code and in the source. The first has flags in its sign and, from V8 14
/// on, in its lowest bit.
pub fn position_at(table: &[u8], offset: u64, major: u64) -> Position {
    let (mut rest, mut at, mut position) = (EndianSlice::new(table, LittleEndian), -1i64, 0u64);
    while let (Ok(code), Ok(source)) = (rest.read_uleb128(), rest.read_uleb128()) {
        at = at.saturating_add((code >> if major >= 14 { 2 } else { 1 }) as i64);
        if at > offset as i64 {
            break;
        }
        position = position.wrapping_add(source >> 1 ^ (source & 1).wrapping_neg());
    }
    Position(position)
}

/// The bytecode that the baseline compiler's code at `offset` is for. `table` has the length of the
/// prologue, and then of each one's code. `sizes` has theirs, for each width of their operands.
pub fn bytecode_at(table: &[u8], offset: u64, bytecodes: &[u8], sizes: &[u8]) -> Option<u64> {
    let mut rest = EndianSlice::new(table, LittleEndian);
    let (mut end, mut at) = (rest.read_uleb128().ok()?, 0);
    loop {
        end = end.checked_add(rest.read_uleb128().ok()?)?;
        if offset < end {
            return Some(at as u64);
        }
        // The first four are prefixes, which widen the operands of the next.
        let (width, prefix) = match *bytecodes.get(at)? {
            first @ 0..4 => (1 + usize::from(first % 2), 1),
            _ => (0, 0),
        };
        let code = usize::from(*bytecodes.get(at + prefix)?);
        at += prefix + usize::from(*sizes.get(width * sizes.len() / 3 + code)?);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_position_holds_until_the_next() {
        let table = [2, 44, 9, 7, 6, 0x80, 1];
        let offsets = [0, 3, 4, 7, 50].map(|at| position_at(&table, at, 12).offset());
        assert_eq!(offsets, [10, 10, 8, 40, 40].map(Some));
        assert_eq!(Position(3 << 31 | 22).call(), Some(2));
    }

    #[test]
    fn a_wide_bytecode_takes_its_prefix_and_its_wider_operands() {
        let sizes = [[1, 1, 1, 1, 2], [1, 1, 1, 1, 3], [1, 1, 1, 1, 5]].concat();
        let at = |offset| bytecode_at(&[10, 5, 5, 5], offset, &[4, 0, 0, 4, 0, 0, 4, 0], &sizes);
        assert_eq!([12, 15, 24, 25].map(at), [Some(0), Some(2), Some(6), None]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_lies_past_the_end_of_any_table(table in prop::collection::vec(0..128u8, 0..99)) {
            prop_assert_eq!(bytecode_at(&table, 1 << 20, &table, &table), None);
            prop_assert_eq!(position_at(&table, 1 << 20, 12), position_at(&table, 1 << 21, 12));
        }
    }
}
