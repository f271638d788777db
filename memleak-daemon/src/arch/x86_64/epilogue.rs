//! Finds an unwind rule where there are no tables, as in musl, by reading ahead to a `ret`.

use std::collections::{BTreeSet, VecDeque};

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use memleak_common::{Rule, RuleKind};

use super::flow::decode;
use crate::arch::code::Code;

const MAX_INSTRUCTIONS: usize = 4000;

#[derive(Clone, Copy)]
struct Path {
    address: u64,
    /// The stack pointer, as an offset from the starting `rsp` or `rbp`.
    base: RuleKind,
    offset: i64,
    bp_popped_at: Option<i64>,
}

/// The rule for a frame that resumes at `address`; `None` if no path returns.
pub fn rule_after(code: &impl Code, address: u64) -> Option<Rule> {
    let mut queue =
        VecDeque::from([Path { address, base: RuleKind::Sp, offset: 0, bp_popped_at: None }]);
    let mut seen = BTreeSet::new();
    while let Some(mut path) = queue.pop_front().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        let Some(instruction) = decode(code, path.address).filter(|_| seen.insert(path.address))
        else {
            continue;
        };
        path.address = instruction.next_ip();
        let jump = Path { address: instruction.near_branch_target(), ..path };
        match instruction.flow_control() {
            FlowControl::Return => {
                let cfa = path.offset + 8;
                let bp = path.bp_popped_at.map_or(0, |at| at - cfa);
                return Some(Rule::new(path.base, cfa.try_into().ok()?, bp.try_into().ok()?));
            }
            FlowControl::UnconditionalBranch => queue.push_front(jump),
            FlowControl::ConditionalBranch => {
                [jump, path].into_iter().for_each(|path| queue.push_front(path))
            }
            // A call may never return, and then what follows is another function. Try it last.
            FlowControl::Call | FlowControl::IndirectCall => queue.push_back(path),
            FlowControl::Next => {
                path.after(&instruction).into_iter().for_each(|path| queue.push_front(path))
            }
            _ => {}
        }
    }
    None
}

impl Path {
    fn after(mut self, instruction: &Instruction) -> Option<Self> {
        let written =
            (instruction.op0_kind() == OpKind::Register).then(|| instruction.op0_register());
        let constant = instruction.try_immediate(1).ok().map(|value| value as i32 as i64);
        match (instruction.mnemonic(), written) {
            (Mnemonic::Leave, _) => {
                (self.base, self.offset, self.bp_popped_at) = (RuleKind::Bp, 8, Some(0))
            }
            (Mnemonic::Pop, Some(Register::RBP)) => {
                (self.bp_popped_at, self.offset) = (Some(self.offset), self.offset + 8)
            }
            (Mnemonic::Add, Some(Register::RSP)) => self.offset += constant?,
            (Mnemonic::Sub, Some(Register::RSP)) => self.offset -= constant?,
            (Mnemonic::Mov, Some(Register::RSP)) if instruction.op1_register() == Register::RBP => {
                (self.base, self.offset) = (RuleKind::Bp, 0);
            }
            (Mnemonic::Lea, Some(Register::RSP)) if instruction.memory_base() == Register::RBP => {
                (self.base, self.offset) =
                    (RuleKind::Bp, instruction.memory_displacement32() as i32 as i64);
            }
            (_, Some(Register::RSP)) => return None,
            _ => self.offset += i64::from(instruction.stack_pointer_increment()),
        }
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::code::sample::{BASE, Function};

    #[test]
    fn counts_what_the_epilogue_pops() {
        let function = Function::new(
            "74 05          ; je out
             e8 00 00 00 00 ; call abort
             48 83 c4 18    ; out: add rsp, 24
             5b 5d 41 5c    ; pop rbx, rbp, r12
             c3             ; ret",
        );
        assert_eq!(rule_after(&function, BASE), Some(Rule::new(RuleKind::Sp, 56, -24)));
    }

    #[test]
    fn leave_means_a_frame_pointer() {
        assert_eq!(rule_after(&Function::new("c9 c3"), BASE), Some(Rule::FRAME_POINTER));
    }

    #[test]
    fn an_endless_loop_has_no_rule() {
        assert_eq!(rule_after(&Function::new("eb fe"), BASE), None);
    }
}
