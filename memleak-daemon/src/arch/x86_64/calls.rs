//! Finds calls, jumps and loads by their bytes, which lie at the address `start`.

use crate::arch::instruction::Transfer;

pub fn transfers(bytes: &[u8], start: u64) -> Box<dyn Iterator<Item = Transfer> + '_> {
    let starts =
        bytes.iter().enumerate().filter(|(_, byte)| matches!(byte, 0xe8 | 0xe9 | 0xeb | 0xff));
    Box::new(starts.filter_map(move |(at, _)| {
        let long = i32::from_le_bytes;
        let (length, distance, by_slot, is_call) = match bytes[at..] {
            [first @ (0xe8 | 0xe9), a, b, c, d, ..] => {
                (5, long([a, b, c, d]), false, first == 0xe8)
            }
            [0xeb, short, ..] => (2, (short as i8).into(), false, false),
            [0xff, second @ (0x15 | 0x25), a, b, c, d, ..] => {
                (6, long([a, b, c, d]), true, second == 0x15)
            }
            _ => return None,
        };
        let from = start.wrapping_add(at as u64);
        let to = from.wrapping_add(length).wrapping_add_signed(distance.into());
        Some(Transfer { from, to, by_slot, is_call })
    }))
}

pub fn loads(bytes: &[u8], start: u64) -> Box<dyn Iterator<Item = (u64, u64)> + '_> {
    Box::new(bytes.array_windows().zip(start..).filter_map(|(window, from)| {
        let &[0x8b, operand, a, b, c, d] = window else { return None };
        let to = from.wrapping_add(6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        (operand & 0xc7 == 5).then_some((from, to))
    }))
}
