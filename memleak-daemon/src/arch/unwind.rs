//! Turns a row of `.eh_frame` into a rule that the kernel program can follow.

use gimli::{
    CfaRule, Operation, OperationIter, Reader, RegisterRule, UnwindExpression, UnwindTableRow,
};
use memleak_common::{Rule, RuleKind};

use super::isa::Isa;

/// The rule at a function's first instruction, where the return address is as the call left it.
pub fn rule_at_entry(isa: &Isa) -> Rule {
    let pushed = isa.pushed() as i64;
    Rule::new(RuleKind::Sp, pushed, -pushed, 0)
}

/// `steps` reads an expression of the row's.
pub fn rule_of<R: Reader>(
    isa: &Isa,
    row: &UnwindTableRow<usize>,
    steps: impl FnOnce(UnwindExpression<usize>) -> Option<OperationIter<R>>,
) -> Option<Rule> {
    let return_at = match row.register(isa.dwarf_return_address) {
        Some(RegisterRule::Offset(offset)) => offset,
        Some(RegisterRule::Undefined) => return Some(Rule::plain(RuleKind::Outermost)),
        None | Some(RegisterRule::SameValue) if isa.link.is_some() => 0,
        _ => return None,
    };
    let (kind, offset) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => match register {
            _ if register == isa.dwarf_stack_pointer => (RuleKind::Sp, offset),
            _ if register == isa.dwarf_frame_pointer => (RuleKind::Bp, offset),
            _ => return None,
        },
        CfaRule::Expression(expression) => {
            (RuleKind::BpIndirect, load_from(isa.dwarf_frame_pointer, steps(expression)?)?)
        }
    };
    let bp_at = match row.register(isa.dwarf_frame_pointer) {
        Some(RegisterRule::Offset(offset)) => offset,
        _ => 0,
    };
    Some(Rule::new(kind, offset, return_at, bp_at))
}

/// The offset, if an expression is `*(base + offset)`.
fn load_from<R: Reader>(base: gimli::Register, mut steps: OperationIter<R>) -> Option<i64> {
    match (steps.next().ok()?, steps.next().ok()?, steps.next().ok()?) {
        (
            Some(Operation::RegisterOffset { register, offset, .. }),
            Some(Operation::Deref { .. }),
            None,
        ) if register == base => Some(offset),
        _ => None,
    }
}
