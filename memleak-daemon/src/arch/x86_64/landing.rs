//! Chooses where, after a call, to probe for its result.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, Register};

use super::{
    flow::decode,
    passing::writes,
    placement::{copy, is_emulated},
};
use crate::arch::code::{Call, Code, Listing, Placement};

/// A cookie has one byte for the distance.
const FURTHEST: u64 = 255;

/// Where to probe for the result of a call; and whether other paths lead there too, so that the call
/// itself needs a probe to tell them apart.
pub fn after_call(code: &impl Code, function: &Listing, call: &Call) -> Option<(Placement, bool)> {
    let alone = search(code, function, call.bytes.end, false).map(|place| (place, false));
    alone.or_else(|| {
        decode(code, call.bytes.start).filter(|call| is_emulated(code, call))?;
        search(code, function, call.bytes.end, true).map(|place| (place, true))
    })
}

/// An instruction that runs once each time that the call before `resume` returns, with the stack
/// pointer unchanged and the result in a register. An emulated one is best.
fn search(code: &impl Code, function: &Listing, resume: u64, may_join: bool) -> Option<Placement> {
    let (mut holds, mut stepped) = (1u16 << Register::RAX.number(), None);
    let (mut address, mut factory) = (resume, InstructionInfoFactory::new());
    while holds != 0
        && address - resume <= FURTHEST
        && function.bounds.contains(&address)
        && (may_join || !function.jump_targets.contains(&address))
    {
        let instruction = decode(code, address)?;
        let (registers, emulated) =
            (vec![holds.trailing_zeros() as u8], is_emulated(code, &instruction));
        if emulated {
            return Some(Placement { address, emulated, registers });
        }
        if stepped.is_none() && is_plain(&instruction) {
            stepped = Some(Placement { address, emulated, registers });
        }
        let copied = copy(&instruction).filter(|&(_, from)| holds >> from & 1 != 0);
        let info = factory.info(&instruction);
        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            match used.register().full_register() {
                Register::RSP => return stepped,
                register if register.is_gpr64() => holds &= !(1 << register.number()),
                _ => {}
            }
        }
        if instruction.flow_control() != FlowControl::Next {
            break;
        }
        holds |= copied.map_or(0, |(to, _)| 1 << to);
        address = instruction.next_ip();
    }
    stepped
}

/// Whether every kernel can single-step it. One that it refuses would fail the whole link.
fn is_plain(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let mut registers = (0..instruction.op_count()).map(|n| instruction.op_register(n));
    matches!(
        instruction.mnemonic(),
        Mov | Movzx | Movsxd | Lea | Test | Cmp | Add | Sub | And | Or | Xor | Pop | Ret
    ) && !instruction.has_lock_prefix()
        && !instruction.has_segment_prefix()
        && registers.all(|register| register == Register::None || register.is_gpr())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{
        code::sample::{BASE, Function},
        list,
    };

    fn landing(rest: &str) -> Option<(Placement, bool)> {
        let code = Function::new(&format!("e8 00 10 00 00 ; call malloc\n{rest}"));
        let function = list(&code, code.bounds(BASE)?)?;
        after_call(&code, &function, &function.calls[0])
    }

    /// The distance from the return address, the register, and whether it is emulated.
    fn place(rest: &str) -> Option<(u64, u8, bool)> {
        let (found, _) = landing(rest).filter(|(_, is_joined)| !is_joined)?;
        Some((found.address - BASE - 5, found.registers[0], found.emulated))
    }

    #[test]
    fn the_probe_moves_to_an_emulated_instruction_with_the_result() {
        assert_eq!(place("48 85 c0 ; test rax, rax\n 74 00 ; je\n c3"), Some((3, 0, true)));
        let copied = "48 89 c3 ; mov rbx, rax\n 31 c0 ; xor eax, eax\n e8 00 10 00 00 ; call";
        assert_eq!(place(copied), Some((5, 3, true)));
    }

    #[test]
    fn it_is_stepped_if_the_result_or_the_stack_would_be_lost_on_the_way() {
        assert_eq!(place("48 89 03 ; mov [rbx], rax\n 31 c0\n 74 00\n c3"), Some((0, 0, false)));
        assert_eq!(place("5b ; pop rbx\n e9 00 10 00 00 ; jmp"), Some((0, 0, false)));
        assert_eq!(place("48 89 c3\n 48 ff c9 ; loop: dec rcx\n 75 fb\n c3"), Some((0, 0, false)));
    }

    #[test]
    fn it_needs_a_gate_where_another_path_joins_and_there_is_none_past_the_end() {
        assert!(landing("48 85 c0 ; test rax, rax\n 74 fb ; je back to that\n c3").unwrap().1);
        assert_eq!(landing(""), None);
        assert_eq!(place("f0 48 01 03 ; lock add\n ff e1 ; jmp rcx"), None);
    }
}
