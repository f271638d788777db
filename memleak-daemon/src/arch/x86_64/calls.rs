//! Finds calls and jumps by their bytes, which is far quicker than decoding a whole file.

use iced_x86::{FlowControl, Mnemonic};

use super::flow::decode;
use crate::arch::code::{Code, Transfer};

/// `bytes` lie at the address `start`.
pub fn transfers(bytes: &[u8], start: u64) -> impl Iterator<Item = Transfer> {
    let starts =
        bytes.iter().enumerate().filter(|(_, byte)| matches!(byte, 0xe8 | 0xe9 | 0xeb | 0xff));
    starts.filter_map(move |(at, _)| {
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
    })
}

/// Where the PLT entry that holds a jump may start: `endbr64` and `bnd` can come first.
pub fn stub_starts(jump: u64) -> impl Iterator<Item = u64> {
    [0, 1, 4, 5].into_iter().filter_map(move |before| jump.checked_sub(before))
}

/// Each place that may call, jump to, or load from an address, and that address.
pub fn references(bytes: &[u8], start: u64) -> impl Iterator<Item = (u64, u64)> {
    let loads = bytes.array_windows().zip(start..).filter_map(|(window, from)| {
        let &[0x8b, operand, a, b, c, d] = window else { return None };
        let to = from.wrapping_add(6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        (operand & 0xc7 == 5).then_some((from, to))
    });
    transfers(bytes, start).map(|it| (it.from, it.to)).chain(loads)
}

/// The end of the jump that is all there is to the code at an address, as in a PLT entry.
pub fn stub_at(code: &impl Code, start: u64) -> Option<u64> {
    let mut jump = decode(code, start)?;
    if jump.mnemonic() == Mnemonic::Endbr64 {
        jump = decode(code, jump.next_ip())?;
    }
    let jumps = [FlowControl::IndirectBranch, FlowControl::UnconditionalBranch];
    jumps.contains(&jump.flow_control()).then(|| jump.next_ip())
}
