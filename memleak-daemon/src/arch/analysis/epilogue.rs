//! Finds an unwind rule where there are no tables, as in musl, by reading ahead to a `ret`.

use std::collections::{BTreeSet, VecDeque};

use memleak_common::{Rule, RuleKind};

use super::flow::decode;
use crate::arch::{
    code::Code,
    instruction::{Base, Flow, Instruction, Register, SP, Value, bit},
    isa::Isa,
};

const MAX_INSTRUCTIONS: usize = 4000;

/// An address on the stack, as an offset from the stack or frame pointer at which the reading began.
type Spot = (RuleKind, i64);

#[derive(Clone, Copy)]
struct Path {
    address: u64,
    sp: Spot,
    bp: Option<Spot>,
    /// Where the frame pointer and the link register were last loaded from.
    bp_from: Option<Spot>,
    link_from: Option<Spot>,
}

/// The rule for a frame that resumes at `address`; `None` if no path returns.
pub fn rule_after(code: &impl Code, address: u64) -> Option<Rule> {
    let isa = code.isa();
    if code.code_at(address)?.starts_with(isa.signal_return) {
        return Some(isa.signal_rule);
    }
    let (sp, bp) = ((RuleKind::Sp, 0), Some((RuleKind::Bp, 0)));
    let mut queue = VecDeque::from([Path { address, sp, bp, bp_from: None, link_from: None }]);
    let mut seen = BTreeSet::new();
    while let Some(mut path) = queue.pop_front().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        let Some(instruction) = decode(code, path.address).filter(|_| seen.insert(path.address))
        else {
            continue;
        };
        path.address = instruction.end;
        if let Some(address) = instruction.jump_target() {
            queue.push_front(Path { address, ..path });
        }
        match instruction.flow {
            Flow::Return => return path.rule(isa),
            // Another file's function returns in its place.
            Flow::Jump(_) if instruction.slot().is_some() => return path.rule(isa),
            Flow::Branch { .. } => queue.push_front(path),
            // A call may never return, and then what follows is another function. Try it last.
            Flow::Call(_) => queue.push_back(path),
            Flow::Next => {
                path.after(isa, &instruction).into_iter().for_each(|path| queue.push_front(path))
            }
            Flow::Jump(_) | Flow::Stop => {}
        }
    }
    None
}

impl Path {
    fn after(self, isa: &Isa, instruction: &Instruction) -> Option<Self> {
        let past = |base: Register, offset: u64| {
            let (from, at) = match base {
                SP => self.sp,
                _ => self.bp.filter(|_| base == isa.frame_pointer)?,
            };
            Some((from, at.checked_add(offset as i64)?))
        };
        let pointer = |register, old| match instruction.value_of(register) {
            Some(Value::Sum(base, offset)) => past(base, offset),
            _ if instruction.writes & bit(register) != 0 => None,
            _ => old,
        };
        let source = |register| match instruction.value_of(register)? {
            Value::Load(at) => match at.base {
                Base::Register(base) => past(base, at.from(at.base)?),
                _ => None,
            },
            _ => None,
        };
        Some(Self {
            address: self.address,
            sp: pointer(SP, Some(self.sp))?,
            bp: pointer(isa.frame_pointer, self.bp),
            bp_from: source(isa.frame_pointer).or(self.bp_from),
            link_from: isa.link.and_then(source).or(self.link_from),
        })
    }

    fn rule(self, isa: &Isa) -> Option<Rule> {
        let (base, pushed) = (self.sp.0, isa.pushed() as i64);
        let cfa = self.sp.1.checked_add(pushed)?;
        let slot = |spot: Option<Spot>| match spot {
            // What lies below the stack pointer has yet to be saved.
            None | Some((RuleKind::Sp, ..0)) => Some(0),
            Some((from, at)) => at.checked_sub(cfa).filter(|_| from == base),
        };
        Some(Rule::new(base, cfa, slot(self.link_from)? - pushed, slot(self.bp_from)?))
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
        assert_eq!(rule_after(&function, BASE), Some(Rule::new(RuleKind::Sp, 56, -8, -24)));
    }

    #[test]
    fn leave_means_a_frame_pointer() {
        assert_eq!(
            rule_after(&Function::new("c9 c3"), BASE),
            Some(Rule::new(RuleKind::Bp, 16, -8, -16))
        );
    }

    #[test]
    fn a_frame_that_is_yet_to_be_made_does_not_count() {
        let function = Function::new("55 48 89 e5 c9 c3 ; push rbp / mov rbp, rsp / leave / ret");
        assert_eq!(rule_after(&function, BASE), Some(Rule::new(RuleKind::Sp, 8, -8, 0)));
    }

    #[test]
    fn an_endless_loop_has_no_rule() {
        assert_eq!(rule_after(&Function::new("eb fe"), BASE), None);
    }
}
