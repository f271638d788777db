//! Follows a function's machine code from its entry, through its jumps.

use std::{collections::BTreeSet, ops::Range};

use crate::arch::{
    code::{Body, Code},
    instruction::{Flow, Instruction},
};

/// The most instructions followed from one entry, and the most bytes that are decoded in a row.
const MAX_INSTRUCTIONS: usize = 20_000;
const LONGEST_FUNCTION: u64 = 1 << 20;

pub(super) fn decode(code: &impl Code, address: u64) -> Option<Instruction> {
    (code.isa().decode)(code.code_at(address)?, address)
}

/// The first instruction at an address that does anything.
pub(super) fn first(code: &impl Code, address: u64) -> Option<Instruction> {
    decode(code, address)
        .and_then(|it| if it.is_landing_pad { decode(code, it.end) } else { Some(it) })
}

/// Those that follow one another from the start of `bounds`, for as long as they decode.
pub(super) fn in_order(code: &impl Code, bounds: Range<u64>) -> impl Iterator<Item = Instruction> {
    let length = bounds.end.saturating_sub(bounds.start).min(LONGEST_FUNCTION) as usize;
    let bytes = code.code_at(bounds.start).and_then(|bytes| bytes.get(..length));
    let (bytes, decode) = (bytes.unwrap_or_default(), code.isa().decode);
    let at = move |address: u64| {
        decode(bytes.get(address.wrapping_sub(bounds.start) as usize..)?, address)
    };
    std::iter::successors(at(bounds.start), move |last| at(last.end))
}

/// Follows the code from `entry`, but not into other `entries`.
pub fn follow(code: &impl Code, entry: u64, entries: &BTreeSet<u64>) -> Body {
    let mut body =
        Body { decoded: true, bounded: true, edges: vec![(None, entry)], ..Body::default() };
    let (mut seen, mut queue) = (BTreeSet::new(), vec![entry]);
    while let Some(mut address) = queue.pop() {
        let bounds = code.bounds(address);
        // Some linkers give the PLT no unwind tables, but its entries are plain to see.
        body.bounded &=
            bounds.is_some() || first(code, address).is_some_and(|it| it.slot().is_some());
        let start = address;
        // A call that never returns can be a function's last instruction.
        while bounds.as_ref().is_none_or(|bounds| bounds.contains(&address)) {
            if address != entry && entries.contains(&address) {
                body.forwards = true;
                break;
            }
            if !seen.insert(address) {
                break;
            }
            let Some(instruction) = decode(code, address).filter(|_| seen.len() < MAX_INSTRUCTIONS)
            else {
                body.decoded = false;
                break;
            };
            address = instruction.end;
            if let Some(to) = instruction.jump_target() {
                body.jump_targets.insert(to);
                body.edges.push((Some(instruction.address), to));
                queue.push(to);
            }
            match instruction.flow {
                Flow::Return => body.returns.push(instruction.address),
                Flow::Jump(_) if instruction.jump_target().is_none() => {
                    // A library reaches even its own exported functions through the PLT.
                    body.forwards = true;
                    let own = instruction.slot().map(|slot| code.import(slot));
                    body.leaves |= own == Some(None);
                    body.computes_jumps |= own.is_none();
                    body.edges.extend(own.flatten().map(|to| (None, to)));
                    queue.extend(own.flatten());
                }
                Flow::Jump(_) | Flow::Stop => {}
                Flow::Next => continue,
                Flow::Branch { .. } | Flow::Call(_) => {
                    body.edges
                        .push((instruction.jump_target().map(|_| instruction.address), address));
                    continue;
                }
            }
            break;
        }
        if address != start {
            body.ranges.push(bounds.unwrap_or(start..address));
        }
    }
    body
}
