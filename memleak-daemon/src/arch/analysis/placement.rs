//! Chooses the instruction to probe in a function.
//!
//! The kernel emulates a few instructions, and single-steps the rest at ten times the cost. The
//! probe moves from the symbol to the first emulated instruction only if every call passes it
//! exactly once, with its arguments in known registers. Anything unproven stays at the symbol.

use super::flow::decode;
use crate::arch::{
    code::{Body, Code, Needs, Placement},
    instruction::{Flow, Probing, READABLE, SP, bit, members},
};

/// The most instructions that a probe moves past.
const MAX_PREFIX: usize = 32;

pub fn at_symbol(code: &impl Code, entry: u64, needs: &Needs) -> Option<Placement> {
    let registers = needs.arguments.iter().map(|&n| code.isa().arguments[usize::from(n)]).collect();
    let first = decode(code, entry).filter(|it| it.probing != Probing::Barred)?;
    Some(Placement { address: entry, emulated: first.is_emulated(), registers })
}

pub fn at_emulated(code: &impl Code, entry: u64, body: &Body, needs: &Needs) -> Option<Placement> {
    let (isa, mut holds) = (code.isa(), [None; 64]);
    for (argument, register) in (0..).zip(isa.arguments) {
        holds[usize::from(register)] = Some(argument);
    }
    let kept = if needs.return_address { bit(SP) | isa.link.map_or(0, bit) } else { 0 };
    let (bounds, mut address) = (code.bounds(entry), entry);
    for _ in 0..MAX_PREFIX {
        let instruction = decode(code, address).filter(|it| it.probing != Probing::Barred)?;
        if instruction.is_emulated() {
            let reentered = body.jump_targets.range(entry + 1..instruction.end).next().is_some();
            let holder =
                |&n: &u8| members(READABLE).find(|&it| holds[it] == Some(n)).map(|r| r as u8);
            let registers = needs.arguments.iter().map(holder).collect::<Option<_>>()?;
            let proven = body.decoded && !reentered && bounds.is_none_or(|b| b.contains(&address));
            return proven.then_some(Placement { address, emulated: true, registers });
        }
        if instruction.flow != Flow::Next || instruction.writes & kept != 0 {
            return None;
        }
        instruction.carry(&mut holds);
        address = instruction.end;
    }
    None
}

#[cfg(test)]
mod tests;
