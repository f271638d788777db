//! Lists a function's calls, by decoding it from its first byte to its last.
//!
//! A breakpoint in the middle of an instruction would corrupt it. So a function is listed only if
//! all of it decodes, and every jump within it lands on the start of an instruction.

use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind,
    Register,
};

use super::{
    passing::{PRESERVED, writes},
    placement::ARGUMENT_REGISTERS,
};
use crate::arch::code::{Call, Callee, Code, Listing};

pub(super) const LONGEST_FUNCTION: u64 = 1 << 20;

pub fn list(code: &impl Code, bounds: Range<u64>) -> Option<Listing> {
    let length = bounds.end.checked_sub(bounds.start).filter(|&it| it <= LONGEST_FUNCTION)?;
    let bytes = code.code_at(bounds.start)?.get(..length as usize)?;
    let all: Vec<_> =
        Decoder::with_ip(64, bytes, bounds.start, DecoderOptions::NONE).into_iter().collect();
    let targets = all.iter().filter(|it| !it.is_call_near()).map(Instruction::near_branch_target);
    let jump_targets = targets.filter(|target| bounds.contains(target)).collect();
    let mut listing = Listing { bounds, calls: Vec::new(), jump_targets };
    let is_start = |target: &u64| all.binary_search_by_key(target, Instruction::ip).is_ok();
    if all.iter().any(Instruction::is_invalid) || !listing.jump_targets.iter().all(is_start) {
        return None;
    }

    let (mut values, mut factory) = (Values([Callee::Unknown; 16]), InstructionInfoFactory::new());
    for instruction in &all {
        if listing.jump_targets.contains(&instruction.ip()) {
            values.forget_scratch();
        }
        let is_jump = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => false,
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => true,
            _ => {
                values.step(instruction, &mut factory);
                continue;
            }
        };
        let callee = values.operand(instruction, 0);
        if !is_jump || !matches!(callee, Callee::At(to) if listing.bounds.contains(&to)) {
            let argument = |n: usize| match values.0[usize::from(ARGUMENT_REGISTERS[n])] {
                Callee::At(constant) => Some(constant),
                _ => None,
            };
            let (bytes, arguments) =
                (instruction.ip()..instruction.next_ip(), std::array::from_fn(argument));
            listing.calls.push(Call { bytes, callee, is_jump, arguments });
        }
        values.forget_scratch();
    }
    Some(listing)
}

/// What each register holds, going by the order of the code.
struct Values([Callee; 16]);

impl Values {
    /// A compiler keeps a function's address in a preserved register throughout a loop. A constant
    /// there may be a counter's first value.
    fn forget_scratch(&mut self) {
        for (number, value) in self.0.iter_mut().enumerate() {
            let is_preserved = PRESERVED.iter().any(|register| register.number() == number);
            if !is_preserved || matches!(value, Callee::At(_)) {
                *value = Callee::Unknown;
            }
        }
    }

    fn of(&self, register: Register) -> Callee {
        let is_whole = register.is_gpr64() || register.is_gpr32();
        if is_whole { self.0[register.full_register().number()] } else { Callee::Unknown }
    }

    fn operand(&self, instruction: &Instruction, n: u32) -> Callee {
        let is_plain = instruction.memory_index() == Register::None
            && instruction.memory_displacement64() == 0;
        match instruction.op_kind(n) {
            OpKind::NearBranch64 => Callee::At(instruction.near_branch_target()),
            OpKind::Register => self.of(instruction.op_register(n)),
            OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
                Callee::InSlot(instruction.ip_rel_memory_address())
            }
            OpKind::Memory => match self.of(instruction.memory_base()) {
                Callee::InSlot(slot) if is_plain => Callee::BehindSlot(slot),
                _ => Callee::Unknown,
            },
            _ => instruction.try_immediate(n).map_or(Callee::Unknown, Callee::At),
        }
    }

    fn step(&mut self, instruction: &Instruction, factory: &mut InstructionInfoFactory) {
        let to = instruction.op0_register();
        let moved = (instruction.mnemonic() == Mnemonic::Mov && (to.is_gpr64() || to.is_gpr32()))
            .then(|| self.operand(instruction, 1));
        // An epilogue in the middle of a function says nothing of the code that follows it.
        if instruction.mnemonic() == Mnemonic::Pop && PRESERVED.contains(&to) {
            return;
        }
        for used in factory.info(instruction).used_registers() {
            let register = used.register().full_register();
            if register.is_gpr64() && writes(used.access()) {
                self.0[register.number()] = Callee::Unknown;
            }
        }
        if let Some(value) = moved {
            self.0[to.full_register().number()] = value;
        }
    }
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
