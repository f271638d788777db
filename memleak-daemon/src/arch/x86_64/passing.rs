//! Follows the result of a call through the rest of its caller.

use std::collections::BTreeSet;

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};

use super::flow::decode;
use crate::arch::code::Code;

/// How many words a function can return in registers.
pub const RESULTS: usize = 2;
const RESULT_REGISTERS: [Register; RESULTS] = [Register::RAX, Register::RDX];
pub(super) const PRESERVED: [Register; 6] = {
    use Register::*;
    [RBX, RBP, R12, R13, R14, R15]
};
/// A function that does more than this with a block is at work on it, and no longer passing it on.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_CALLS: u8 = 4;
/// How soon a caller must read a result.
const MAX_WAIT: usize = 24;

/// The places that hold the block's address, or one derived from it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Holders {
    registers: BTreeSet<Register>,
    /// By base register and displacement.
    locals: BTreeSet<(Register, u64)>,
}

/// The word of its own result in which a function returns what the call before `resume` gave it in
/// `word`. `None` if it never does, or may also store it outside the block and its own frame.
pub fn passes_back(
    code: &impl Code,
    resume: u64,
    word: usize,
    frame_pointer: bool,
) -> Option<usize> {
    let start = Holders { registers: [RESULT_REGISTERS[word]].into(), ..Holders::default() };
    let mut queue = vec![(resume, code.bounds(resume.checked_sub(1)?)?, start, 0)];
    let (mut seen, mut returned, mut factory) =
        (BTreeSet::new(), BTreeSet::new(), InstructionInfoFactory::new());
    while let Some((address, bounds, mut held, mut calls)) = queue.pop() {
        // A call that never returns can be a function's last instruction.
        if held == Holders::default()
            || !bounds.contains(&address)
            || !seen.insert((address, held.clone()))
        {
            continue;
        }
        let instruction = decode(code, address).filter(|_| seen.len() < MAX_INSTRUCTIONS)?;
        let copies = || {
            held.has(Register::RDI)
                && (calls_identity(code, &instruction)
                    || slot_of(code, &instruction).is_some_and(|slot| code.returns_argument(slot)))
        };
        match instruction.flow_control() {
            FlowControl::Return => {
                returned.extend(RESULT_REGISTERS.iter().position(|&register| held.has(register)));
                continue;
            }
            FlowControl::IndirectBranch => {
                returned.extend(copies().then_some(0));
                continue;
            }
            FlowControl::Call | FlowControl::IndirectCall if calls < MAX_CALLS => {
                let copies = copies();
                held.registers.retain(|register| PRESERVED.contains(register));
                held.registers.extend(copies.then_some(Register::RAX));
                calls += 1;
            }
            flow @ (FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) => {
                let to = instruction.near_branch_target();
                queue.extend(code.bounds(to).map(|bounds| (to, bounds, held.clone(), calls)));
                if flow == FlowControl::UnconditionalBranch {
                    continue;
                }
            }
            FlowControl::Next => {
                held.step(&instruction, factory.info(&instruction), frame_pointer)?
            }
            _ => continue,
        }
        queue.push((instruction.next_ip(), bounds, held, calls));
    }
    returned.pop_first()
}

/// Whether the code after the call at an address reads the whole of a word of its result.
pub fn uses_result(code: &impl Code, call: u64, word: usize) -> bool {
    let (wanted, mut factory) = (RESULT_REGISTERS[word], InstructionInfoFactory::new());
    let mut next = decode(code, call).map(|call| call.next_ip());
    for _ in 0..MAX_WAIT {
        let Some(instruction) = next.and_then(|address| decode(code, address)) else { break };
        let mut used = factory.info(&instruction).used_registers().iter();
        if used.clone().any(|it| it.register() == wanted && reads(it.access())) {
            return true;
        }
        next = match instruction.flow_control() {
            _ if used.any(|it| it.register().full_register() == wanted) => None,
            FlowControl::Next | FlowControl::ConditionalBranch => Some(instruction.next_ip()),
            FlowControl::UnconditionalBranch => Some(instruction.near_branch_target()),
            _ => None,
        };
    }
    false
}

/// Whether it calls a function that only returns its argument, as some do to tell the compiler a
/// block's size.
pub(super) fn calls_identity(code: &impl Code, call: &Instruction) -> bool {
    let body = code.code_at(call.near_branch_target()).filter(|_| call.is_call_near());
    let body = body.map(|body| body.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(body));
    // After any `endbr64`: `mov rax, rdi; ret`.
    body.is_some_and(|body| body.starts_with(&[0x48, 0x89, 0xf8, 0xc3]))
}

/// The slot of the global offset table that a call or a jump goes through, perhaps by the PLT.
fn slot_of(code: &impl Code, instruction: &Instruction) -> Option<u64> {
    let mut jump = *instruction;
    if jump.is_call_near() {
        jump = decode(code, jump.near_branch_target())?;
    }
    if jump.mnemonic() == Mnemonic::Endbr64 {
        jump = decode(code, jump.next_ip())?;
    }
    let by_slot = jump.flow_control() != FlowControl::Next && jump.is_ip_rel_memory_operand();
    by_slot.then(|| jump.ip_rel_memory_address())
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

pub(super) fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

impl Holders {
    fn has(&self, register: Register) -> bool {
        register.size() >= 8 && self.registers.contains(&register.full_register())
    }

    /// `None` if the instruction stores the address where it outlives the call.
    fn step(
        &mut self,
        instruction: &Instruction,
        info: &InstructionInfo,
        frame_pointer: bool,
    ) -> Option<()> {
        let base = instruction.memory_base();
        let local = (base == Register::RSP || base == Register::RBP && frame_pointer)
            .then(|| (base, instruction.memory_displacement64()));
        let inside = self.has(base) || self.has(instruction.memory_index());
        let from_block = (0..instruction.op_count()).any(|n| match instruction.op_kind(n) {
            OpKind::Memory if instruction.mnemonic() == Mnemonic::Lea => inside,
            _ if !reads(info.op_access(n)) && info.op_access(n) != OpAccess::CondWrite => false,
            OpKind::Register => self.has(instruction.op_register(n)),
            OpKind::Memory => local.is_some_and(|local| self.locals.contains(&local)),
            _ => false,
        });
        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            self.registers.remove(&used.register().full_register());
        }
        match (instruction.op0_kind(), local) {
            _ if instruction.op_count() == 0 || !writes(info.op0_access()) => {}
            (OpKind::Register, _) if from_block && instruction.op0_register().size() >= 8 => {
                self.registers.insert(instruction.op0_register().full_register());
            }
            (OpKind::Memory, Some(local)) if from_block => _ = self.locals.insert(local),
            (OpKind::Memory, Some(local)) => _ = self.locals.remove(&local),
            (OpKind::Memory, None) if from_block && !inside => return None,
            _ => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;
