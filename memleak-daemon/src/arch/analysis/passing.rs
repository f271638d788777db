//! Follows the result of a call through the rest of its caller.

use std::collections::BTreeSet;

use super::flow::{decode, first};
use crate::arch::{
    code::Code,
    instruction::{Address, Base, Flow, Instruction, Place, Register, SP, Set, Value, bit},
};

/// How many words a function can return in registers.
pub const RESULTS: usize = 2;
/// A function that does more than this with a block is at work on it, and no longer passing it on.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_CALLS: u8 = 4;
/// How soon a caller must read a result.
const MAX_WAIT: usize = 24;

/// The places that hold the block's address, or one derived from it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Holders {
    registers: Set,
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
    let isa = code.isa();
    let frame = bit(SP) | if frame_pointer { bit(isa.frame_pointer) } else { 0 };
    let start = Holders { registers: bit(isa.results[word]), ..Holders::default() };
    let mut queue = vec![(resume, code.bounds(resume.checked_sub(1)?)?, start, 0)];
    let (mut seen, mut returned) = (BTreeSet::new(), BTreeSet::new());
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
            held.has(bit(isa.arguments[0]))
                && (calls_identity(code, &instruction)
                    || slot_of(code, &instruction).is_some_and(|slot| code.returns_argument(slot)))
        };
        match instruction.flow {
            Flow::Return => {
                returned.extend(isa.results.iter().position(|&register| held.has(bit(register))));
                continue;
            }
            Flow::Branch { to, .. } => {
                queue.extend(code.bounds(to).map(|bounds| (to, bounds, held.clone(), calls)));
            }
            Flow::Jump(to) => {
                returned.extend(copies().then_some(0));
                if let Value::Constant(to) = to {
                    queue.extend(code.bounds(to).map(|bounds| (to, bounds, held, calls)));
                }
                continue;
            }
            Flow::Call(_) if calls < MAX_CALLS => {
                let copied = if copies() { bit(isa.results[0]) } else { 0 };
                held.registers = held.registers & isa.preserved | copied;
                calls += 1;
            }
            Flow::Next => held = held.after(&instruction, frame)?,
            Flow::Call(_) | Flow::Stop => continue,
        }
        queue.push((instruction.end, bounds, held, calls));
    }
    returned.pop_first()
}

/// Whether the code after the call at an address reads the whole of a word of its result.
pub fn uses_result(code: &impl Code, call: u64, word: usize) -> bool {
    let (isa, mut next) = (code.isa(), decode(code, call).map(|call| call.end));
    let wanted = bit(isa.results[word]);
    // It may be where the next call expects its first argument, and then nothing has to move it.
    let is_passed_on = isa.results[word] == isa.arguments[0];
    for _ in 0..MAX_WAIT {
        let Some(instruction) = next.and_then(|address| decode(code, address)) else { break };
        if instruction.reads & wanted != 0
            || is_passed_on && matches!(instruction.flow, Flow::Call(_))
        {
            return true;
        }
        next = match instruction.flow {
            _ if (instruction.samples | instruction.writes) & wanted != 0 => None,
            Flow::Next | Flow::Branch { .. } => Some(instruction.end),
            _ => instruction.jump_target(),
        };
    }
    false
}

/// Whether it calls a function that only returns its argument, as some do to tell the compiler a
/// block's size.
pub(super) fn calls_identity(code: &impl Code, call: &Instruction) -> bool {
    let Flow::Call(Value::Constant(to)) = call.flow else { return false };
    let (argument, result) = (code.isa().arguments[0], code.isa().results[0]);
    let mut last = first(code, to);
    if argument != result {
        let copy = last.filter(|it| it.value_of(result) == Some(Value::Sum(argument, 0)));
        last = copy.and_then(|copy| decode(code, copy.end));
    }
    last.is_some_and(|last| last.flow == Flow::Return)
}

/// The slot of the global offset table that a call or a jump goes through, perhaps by the PLT.
fn slot_of(code: &impl Code, instruction: &Instruction) -> Option<u64> {
    match instruction.flow {
        Flow::Call(Value::Constant(to)) | Flow::Jump(Value::Constant(to)) => {
            first(code, to)?.slot()
        }
        _ => instruction.slot(),
    }
}

impl Holders {
    fn has(&self, registers: Set) -> bool {
        self.registers & registers != 0
    }

    /// `frame` is the registers that lead to locals. `None` if the instruction stores the address
    /// where it outlives the call.
    fn after(&self, instruction: &Instruction, frame: Set) -> Option<Self> {
        let local = |at: Address| match at.base {
            Base::Register(base) if frame & bit(base) != 0 => Some((base, at.offset)),
            _ => None,
        };
        let is_at = |at: Address| local(at).is_some_and(|local| self.locals.contains(&local));
        let mut next = Self { registers: self.registers & !instruction.writes, ..self.clone() };
        for &(place, value) in instruction.moves.iter().flatten() {
            let from_block = match value {
                Value::Sum(from, _) => self.has(bit(from)),
                Value::Load(at) => is_at(at),
                Value::Mixed(registers, at) => self.has(registers) || at.is_some_and(is_at),
                Value::Constant(_) | Value::Near(_) | Value::Low(_) => false,
            };
            match place {
                Place::Register(to) => next.registers |= if from_block { bit(to) } else { 0 },
                Place::Memory(at) => match local(at) {
                    Some(local) if from_block => _ = next.locals.insert(local),
                    Some(local) => _ = next.locals.remove(&local),
                    None if from_block && !self.has(at.registers()) => return None,
                    None => {}
                },
            }
        }
        Some(next)
    }
}

#[cfg(test)]
mod tests;
