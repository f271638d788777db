//! Tells a function that makes a new block each time from one that may return an old one.

use std::collections::BTreeSet;

use super::{flow::decode, passing::calls_identity};
use crate::arch::{
    code::Code,
    instruction::{Flow, Place, Value, bit},
};

const MAX_STEPS: usize = 2000;

/// Whether each path from `entry` returns null, or passes a call or a jump that `allocates`, which
/// is asked of the address after it.
pub fn always_allocates(code: &impl Code, entry: u64, allocates: impl Fn(u64) -> bool) -> bool {
    let (isa, mut seen) = (code.isa(), BTreeSet::new());
    let (argument, result) = (bit(isa.arguments[0]), bit(isa.results[0]));
    let mut queue = Vec::from_iter(code.bounds(entry).map(|bounds| (entry, bounds, 0)));
    while let Some((address, bounds, mut zeros)) = queue.pop() {
        // A call that never returns can be a function's last instruction.
        if !bounds.contains(&address) || !seen.insert((address, zeros)) {
            continue;
        }
        let Some(instruction) = decode(code, address).filter(|_| seen.len() < MAX_STEPS) else {
            return false;
        };
        match instruction.flow {
            _ if allocates(instruction.end) => continue,
            Flow::Return if zeros & result != 0 => continue,
            Flow::Call(_) => {
                let is_zero = zeros & argument != 0 && calls_identity(code, &instruction);
                zeros = zeros & isa.preserved | if is_zero { result } else { 0 };
            }
            Flow::Jump(Value::Constant(to)) | Flow::Branch { to, .. } => {
                let Some(bounds) = code.bounds(to) else { return false };
                queue.push((to, bounds, zeros));
                if matches!(instruction.flow, Flow::Jump(_)) {
                    continue;
                }
            }
            Flow::Return | Flow::Jump(_) => return false,
            Flow::Next => {
                let zeroed = instruction.moves.iter().flatten().map(|each| match *each {
                    (Place::Register(to), Value::Constant(0)) => bit(to),
                    (Place::Register(to), Value::Sum(from, 0)) if zeros & bit(from) != 0 => bit(to),
                    _ => 0,
                });
                zeros = zeroed.fold(zeros & !instruction.writes, |all, one| all | one);
            }
            Flow::Stop => continue,
        }
        queue.push((instruction.end, bounds, zeros));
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
