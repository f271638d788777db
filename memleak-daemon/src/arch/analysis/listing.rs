//! Lists a function's calls, by decoding it from its first byte to its last.
//!
//! A breakpoint in the middle of an instruction would corrupt it. So a function is listed only if
//! all of it decodes, and every jump within it lands on the start of an instruction.

use std::ops::Range;

use super::flow::in_order;
use crate::arch::{
    code::{Call, Callee, Code, Listing},
    instruction::{Base, Flow, Instruction, SP, Value, bit, members},
};

/// A longer function is not listed, as all of it is held at once.
const MOST_INSTRUCTIONS: usize = 1 << 17;

pub fn list(code: &impl Code, bounds: Range<u64>) -> Option<Listing> {
    let (isa, all) =
        (code.isa(), Vec::from_iter(in_order(code, bounds.clone()).take(MOST_INSTRUCTIONS)));
    let targets = all.iter().filter_map(Instruction::jump_target);
    let jump_targets = targets.filter(|target| bounds.contains(target)).collect();
    let mut listing = Listing { bounds, calls: Vec::new(), jump_targets };
    let is_start = |target: &u64| all.binary_search_by_key(target, |it| it.address).is_ok();
    if all.last()?.end != listing.bounds.end || !listing.jump_targets.iter().all(is_start) {
        return None;
    }

    // A compiler keeps a function's address in a preserved register throughout a loop. A constant
    // there may be a counter's first value.
    let forget_scratch = |values: &mut Values| {
        for (register, value) in (0..).zip(values) {
            value.take_if(|it| {
                isa.preserved & bit(register) == 0 || matches!(it, Known::Constant(_))
            });
        }
    };
    let mut values = [None; 64];
    for instruction in &all {
        if listing.jump_targets.contains(&instruction.address) {
            forget_scratch(&mut values);
        }
        let (Flow::Call(to) | Flow::Jump(to)) = instruction.flow else {
            // An epilogue in the middle of a function says nothing of the code that follows it.
            if !restores(instruction, isa.preserved) {
                instruction.update(&mut values, known);
            }
            continue;
        };
        let callee = match known(&values, to) {
            Some(Known::Constant(address) | Known::Near(address)) => Callee::At(address),
            Some(Known::InSlot(slot)) => Callee::InSlot(slot),
            Some(Known::BehindSlot(slot)) => Callee::BehindSlot(slot),
            None => Callee::Unknown,
        };
        let is_jump = matches!(instruction.flow, Flow::Jump(_));
        if !is_jump || !matches!(callee, Callee::At(to) if listing.bounds.contains(&to)) {
            let argument = |n: usize| match values[usize::from(isa.arguments[n])] {
                Some(Known::Constant(constant)) => Some(constant),
                _ => None,
            };
            let (bytes, arguments) =
                (instruction.address..instruction.end, std::array::from_fn(argument));
            listing.calls.push(Call { bytes, callee, is_jump, arguments });
        }
        forget_scratch(&mut values);
    }
    Some(listing)
}

/// What each register holds, going by the order of the code.
type Values = [Option<Known>; 64];

#[derive(Clone, Copy)]
enum Known {
    Constant(u64),
    /// An address in the file.
    Near(u64),
    InSlot(u64),
    BehindSlot(u64),
}

fn known(values: &Values, value: Value) -> Option<Known> {
    let of = |register| values[usize::from(register)];
    Some(match value {
        Value::Constant(constant) => Known::Constant(constant),
        Value::Near(address) => Known::Near(address),
        Value::Sum(from, 0) | Value::Low(from) => of(from)?,
        Value::Sum(from, more) => match of(from)? {
            Known::Near(address) => Known::Near(address.wrapping_add(more)),
            _ => return None,
        },
        Value::Load(at) if at.index.is_none() => match at.base {
            Base::File => Known::InSlot(at.offset),
            Base::Register(base) => match of(base)? {
                Known::Near(address) => Known::InSlot(address.wrapping_add(at.offset)),
                Known::InSlot(slot) if at.offset == 0 => Known::BehindSlot(slot),
                _ => return None,
            },
            Base::Other => return None,
        },
        Value::Load(_) | Value::Mixed(..) => return None,
    })
}

/// Whether it pops preserved registers, or loads a pair of them from the stack.
fn restores(instruction: &Instruction, preserved: u64) -> bool {
    let is_stacked = |register: usize| {
        let value = instruction.value_of(register as u8);
        matches!(value, Some(Value::Load(at)) if at.base == Base::Register(SP))
    };
    let loaded = instruction.writes & !bit(SP);
    instruction.writes.count_ones() > 1
        && loaded & !preserved == 0
        && members(loaded).all(is_stacked)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::arch::code::sample::{BASE, Function};

    fn calls(listing: &str) -> Option<Vec<(Callee, Option<u64>)>> {
        let code = Function::new(listing);
        let calls = list(&code, code.bounds(BASE)?)?.calls;
        Some(calls.iter().map(|call| (call.callee, call.arguments[0])).collect())
    }

    #[test]
    fn callees_are_followed_through_registers_and_slots() {
        let found = calls(
            "48 8b 1d f9 0f 00 00 ; mov rbx, [0x2000]
             bf 30 00 00 00       ; mov edi, 48
             e8 ef 1f 00 00       ; call 0x3000
             ff d3                ; call rbx
             ff 13                ; call [rbx]
             ff 53 08             ; call [rbx+8]",
        );
        let expected = [
            (Callee::At(0x3000), Some(48)),
            (Callee::InSlot(0x2000), None),
            (Callee::BehindSlot(0x2000), None),
            (Callee::Unknown, None),
        ];
        assert_eq!(found.unwrap(), expected);
    }

    #[test]
    fn a_size_is_no_constant_where_paths_join() {
        let found = calls(
            "74 05          ; je .call
             bf 30 00 00 00 ; mov edi, 48
             e8 f4 1f 00 00 ; call 0x3000",
        );
        assert_eq!(found.unwrap(), [(Callee::At(0x3000), None)]);
    }

    #[test]
    fn code_whose_instructions_are_in_doubt_is_not_listed() {
        assert_eq!(calls("eb 01 ; jmp into the next\n b8 e8 00 00 00 ; mov eax, 232"), None);
        assert_eq!(calls("c3 ; ret\n e8 00 ; a call, cut off"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_give_calls_inside_them(bytes in prop::collection::vec(any::<u8>(), 1..12)) {
            let code = Function(bytes);
            let bounds = code.bounds(BASE).unwrap();
            for call in list(&code, bounds.clone()).unwrap_or_default().calls {
                prop_assert!(bounds.start <= call.bytes.start && call.bytes.end <= bounds.end);
            }
        }
    }
}
