//! Tells a function that makes a new block each time from one that may return an old one.

use std::collections::BTreeSet;

use iced_x86::{FlowControl, InstructionInfoFactory, Mnemonic, Register};

use super::{
    flow::decode,
    passing::{PRESERVED, calls_identity, writes},
    placement::copy,
};
use crate::arch::code::Code;

const MAX_STEPS: usize = 2000;

/// Whether each path from `entry` returns null, or passes a call or a jump that `allocates`, which
/// is asked of the address after it.
pub fn always_allocates(code: &impl Code, entry: u64, allocates: impl Fn(u64) -> bool) -> bool {
    let bit = |register: Register| 1u16 << register.full_register().number();
    let preserved = PRESERVED.into_iter().map(bit).sum::<u16>();
    let (mut seen, mut factory) = (BTreeSet::new(), InstructionInfoFactory::new());
    let mut queue = Vec::from_iter(code.bounds(entry).map(|bounds| (entry, bounds, 0u16)));
    while let Some((address, bounds, mut zeros)) = queue.pop() {
        // A call that never returns can be a function's last instruction.
        if !bounds.contains(&address) || !seen.insert((address, zeros)) {
            continue;
        }
        let Some(instruction) = decode(code, address).filter(|_| seen.len() < MAX_STEPS) else {
            return false;
        };
        match instruction.flow_control() {
            _ if allocates(instruction.next_ip()) => continue,
            FlowControl::Return if zeros & bit(Register::RAX) != 0 => continue,
            FlowControl::Return | FlowControl::IndirectBranch => return false,
            FlowControl::Call | FlowControl::IndirectCall => {
                let is_zero = zeros & bit(Register::RDI) != 0 && calls_identity(code, &instruction);
                zeros = zeros & preserved | if is_zero { bit(Register::RAX) } else { 0 };
            }
            flow @ (FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) => {
                let to = instruction.near_branch_target();
                let Some(bounds) = code.bounds(to) else { return false };
                queue.push((to, bounds, zeros));
                if flow == FlowControl::UnconditionalBranch {
                    continue;
                }
            }
            FlowControl::Next => {
                let to = instruction.op0_register();
                let is_zeroed = match instruction.mnemonic() {
                    _ if !to.is_gpr32() && !to.is_gpr64() => false,
                    Mnemonic::Xor => to == instruction.op1_register(),
                    Mnemonic::Mov => {
                        instruction.try_immediate(1).is_ok_and(|value| value == 0)
                            || copy(&instruction).is_some_and(|(_, from)| zeros >> from & 1 != 0)
                    }
                    _ => false,
                };
                for used in factory.info(&instruction).used_registers() {
                    if used.register().is_gpr() && writes(used.access()) {
                        zeros &= !bit(used.register());
                    }
                }
                zeros |= if is_zeroed { bit(to) } else { 0 };
            }
            _ => continue,
        }
        queue.push((instruction.next_ip(), bounds, zeros));
    }
    !seen.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::code::sample::{BASE, Function};

    #[test]
    fn a_path_around_the_call_must_return_null() {
        let judge = |otherwise: &str| {
            let code =
                Function::new(&format!("74 06 ; je\n e8 00 10 00 00\n c3\n {otherwise}\n c3"));
            always_allocates(&code, BASE, |resume| resume == BASE + 7)
        };
        assert!(judge("31 c0 ; xor eax, eax"));
        assert!(judge("31 db ; xor ebx, ebx\n 48 89 d8 ; mov rax, rbx"));
        assert!(judge("31 ff ; xor edi, edi\n e8 01 00 00 00 ; call the next\n c3\n 48 89 f8"));
        assert!(!judge("48 8b 07 ; mov rax, [rdi]"));
        assert!(!judge("31 c0\n e8 00 20 00 00 ; call a pool"));
    }
}
