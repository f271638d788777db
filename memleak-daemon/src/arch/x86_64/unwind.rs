//! Turns a row of `.eh_frame` into a rule that the kernel program can follow.

use gimli::{
    CfaRule, Operation, OperationIter, Reader, RegisterRule, UnwindExpression, UnwindTableRow,
    X86_64,
};
use memleak_common::{Rule, RuleKind};

/// The rule at a function's first instruction, where the return address is on top of the stack.
pub fn rule_at_entry() -> Rule {
    Rule::new(RuleKind::Sp, 8, 0)
}

/// `steps` reads an expression of the row's.
pub fn rule_of<R: Reader>(
    row: &UnwindTableRow<usize>,
    steps: impl FnOnce(UnwindExpression<usize>) -> Option<OperationIter<R>>,
) -> Option<Rule> {
    match row.register(X86_64::RA) {
        Some(RegisterRule::Offset(-8)) => {}
        Some(RegisterRule::Undefined) => return Some(Rule::plain(RuleKind::Outermost)),
        _ => return None,
    }
    let (kind, offset) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => (RuleKind::Sp, offset),
        CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => (RuleKind::Bp, offset),
        CfaRule::Expression(expression) => {
            (RuleKind::BpIndirect, load_from_bp(steps(expression)?)?)
        }
        CfaRule::RegisterAndOffset { .. } => return None,
    };
    let bp_offset = match row.register(X86_64::RBP) {
        Some(RegisterRule::Offset(offset)) => offset.try_into().ok()?,
        _ => 0,
    };
    Some(Rule::new(kind, offset.try_into().ok()?, bp_offset))
}

/// The offset, if an expression is `*(rbp + offset)`.
fn load_from_bp<R: Reader>(mut steps: OperationIter<R>) -> Option<i64> {
    match (steps.next().ok()?, steps.next().ok()?, steps.next().ok()?) {
        (
            Some(Operation::RegisterOffset { register: X86_64::RBP, offset, .. }),
            Some(Operation::Deref { .. }),
            None,
        ) => Some(offset),
        _ => None,
    }
}
