//! In V8 13 the middle tier's code has no positions. Its frames are in what it keeps for going back
//! to the interpreter: each call has a list of operations that would rebuild them.

use gimli::{EndianSlice, LittleEndian, Reader};

pub const MAJOR: u64 = 13;
/// The table of calls has a header, with their number and the widths of their fields.
pub const HEADER: u64 = 16;

/// How many operands each operation has.
const OPERANDS: [u8; 45] = [
    6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
];
const INTERPRETED: [u8; 2] = [0, 1];
const BEGIN: [u8; 2] = [14, 15];
/// So many of the next are as in the list that this one is based on. Any higher code is the same,
/// with that number in it.
const SAME: u8 = 44;
const MOST_OPERATIONS: usize = 1 << 16;

/// The bytes of each call's record, and how many there are.
pub fn calls(header: &[u8]) -> Option<(u64, u64)> {
    let ([registers, pc, index], count) = widths(header)?;
    Some(((2 * pc + index + 1 + registers) as u64, count))
}

fn widths(header: &[u8]) -> Option<([usize; 3], u64)> {
    let [_, count, flags, _] = header.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
    (flags & 1 != 0).then(|| ([1, 4, 7].map(|shift| (flags >> shift & 7) as usize), count.into()))
}

/// The number of the list for the call that returns to `offset`.
pub fn list_at(header: &[u8], records: &[u8], offset: u64) -> Option<u64> {
    let ([_, pc, index], _) = widths(header)?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
    let mut records = records.chunks_exact(calls(header)?.0 as usize);
    // Code that is given up returns to a stub of its own.
    let is_it =
        |it: &&[u8]| number(&it[..pc]) == offset || number(&it[pc + index..][..pc]) == offset + 1;
    number(&records.find(is_it)?[pc..][..index]).checked_sub(1)
}

/// Each frame's function, by its place among the code's constants, and its bytecode; innermost first.
pub fn frames(lists: &[u8], start: usize) -> Option<Vec<(u64, u64)>> {
    let (back, own) = operations(lists.get(start..)?, &[])?;
    let base = || operations(lists.get(start.checked_sub(back)?..)?, &[]);
    let all = if back == 0 { own } else { operations(&lists[start..], &base()?.1)?.1 };
    // Their numbers have a sign in the lowest bit.
    Some(all.into_iter().flatten().rev().map(|[at, function]| (function >> 1, at >> 1)).collect())
}

type Operation = Option<[u64; 2]>;

/// How far back its base is, and the first operands of those that are frames.
fn operations(list: &[u8], base: &[Operation]) -> Option<(usize, Vec<Operation>)> {
    let (mut rest, mut all) = (EndianSlice::new(list, LittleEndian), Vec::new());
    let mut next = || {
        let (code, mut operands) = (rest.read_u8().ok()?, [0; 6]);
        for operand in &mut operands[..OPERANDS.get(usize::from(code)).map_or(0, |&it| it.into())] {
            *operand = rest.read_uleb128().ok()?;
        }
        Some((code, [operands[0], operands[1]]))
    };
    let (_, [back, _]) = next().filter(|(code, _)| BEGIN.contains(code))?;
    while let Some((code, operands)) =
        next().filter(|it| !BEGIN.contains(&it.0) && all.len() < MOST_OPERATIONS)
    {
        let same = match code {
            ..SAME => 0,
            SAME => operands[0].min(MOST_OPERATIONS as u64) as usize,
            _ => usize::from(code) - OPERANDS.len(),
        };
        all.extend((code < SAME).then(|| INTERPRETED.contains(&code).then_some(operands)));
        all.extend((all.len()..all.len() + same).map(|place| base.get(place).copied().flatten()));
    }
    Some((back as usize, all))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_list_takes_its_outer_frame_from_its_base() {
        let base = [14, 0, 4, 4, 1, 20, 0, 0, 2, 37, 1, 6, 2, 0, 2];
        let lists = [&base[..], &[14, 15, 4, 4, 47, 1, 0x82, 1, 4, 0, 2]].concat();
        assert_eq!(frames(&lists, 0), Some(vec![(1, 3), (0, 10)]));
        assert_eq!(frames(&lists, 15), Some(vec![(2, 65), (0, 10)]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_bytes_give_frames_without_bound(bytes in prop::collection::vec(0..50u8, 16..99)) {
            let lists = [&[14, 0, 2, 2], &bytes[..]].concat();
            prop_assert!(frames(&lists, 0).is_some_and(|it| it.len() < bytes.len()));
            prop_assert_eq!(list_at(&bytes, &bytes, 1 << 60), None);
        }
    }
}
