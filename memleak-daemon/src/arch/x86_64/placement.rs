//! Chooses the instruction to probe in a function.
//!
//! The kernel emulates a few instructions, and single-steps the rest at ten times the cost. The
//! probe moves from the symbol to the first emulated instruction only if every call passes it
//! exactly once, with its arguments in known registers. Anything unproven stays at the symbol.

use iced_x86::{
    Code as Opcode, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register,
};

use super::flow::decode;
use crate::arch::code::{Body, Code, Needs, Placement};

/// The most instructions that a probe moves past.
const MAX_PREFIX: usize = 32;
/// The numbers of `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
pub(super) const ARGUMENT_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];

pub fn at_symbol(code: &impl Code, entry: u64, needs: &Needs) -> Option<Placement> {
    let registers = needs.arguments.iter().map(|&n| ARGUMENT_REGISTERS[usize::from(n)]).collect();
    Some(Placement {
        address: entry,
        emulated: is_emulated(code, &decode(code, entry)?),
        registers,
    })
}

pub fn at_emulated(code: &impl Code, entry: u64, body: &Body, needs: &Needs) -> Option<Placement> {
    let mut holds = [None; 16];
    for (argument, &register) in ARGUMENT_REGISTERS.iter().enumerate() {
        holds[usize::from(register)] = Some(argument as u8);
    }
    let (bounds, mut factory) = (code.bounds(entry), InstructionInfoFactory::new());
    let mut address = entry;
    for _ in 0..MAX_PREFIX {
        let instruction = decode(code, address)?;
        if is_emulated(code, &instruction) {
            let reentered =
                body.jump_targets.range(entry + 1..instruction.next_ip()).next().is_some();
            let holder = |&n: &u8| holds.iter().position(|&held| held == Some(n)).map(|r| r as u8);
            let registers = needs.arguments.iter().map(holder).collect::<Option<_>>()?;
            let proven = body.decoded && !reentered && bounds.is_none_or(|b| b.contains(&address));
            return proven.then_some(Placement { address, emulated: true, registers });
        }
        if instruction.flow_control() != FlowControl::Next {
            return None;
        }
        let copied = copy(&instruction).map(|(to, from)| (to, holds[from]));
        for used in factory.info(&instruction).used_registers() {
            let register = used.register().full_register();
            let reads = matches!(
                used.access(),
                OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
            );
            if register.is_gpr64() && !reads {
                if register == Register::RSP && needs.return_address {
                    return None;
                }
                holds[register.number()] = None;
            }
        }
        if let Some((to, held)) = copied.filter(|&(to, _)| to != Register::RSP.number()) {
            holds[to] = held;
        }
        address = instruction.next_ip();
    }
    None
}

/// The destination and source of `mov r64, r64`.
pub(super) fn copy(instruction: &Instruction) -> Option<(usize, usize)> {
    let moves = matches!(instruction.code(), Opcode::Mov_r64_rm64 | Opcode::Mov_rm64_r64);
    (moves && instruction.op_kinds().all(|kind| kind == OpKind::Register))
        .then(|| (instruction.op0_register().number(), instruction.op1_register().number()))
}

/// The forms that every supported kernel emulates, by their bytes: prefixes change the answer.
pub(super) fn is_emulated(code: &impl Code, instruction: &Instruction) -> bool {
    matches!(
        code.code_at(instruction.ip()).and_then(|bytes| bytes.get(..instruction.len())),
        Some(
            [0x50..=0x53 | 0x55..=0x57 | 0x90]
            | [0x41, 0x50..=0x57]
            | [0x70..=0x7f | 0xeb, _]
            | [0xe8 | 0xe9, _, _, _, _]
            | [0x0f, 0x80..=0x8f, _, _, _, _],
        )
    )
}

#[cfg(test)]
mod tests;
