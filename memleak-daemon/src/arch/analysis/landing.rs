//! Chooses where, after a call, to probe for its result.

use super::flow::decode;
use crate::arch::{
    code::{Call, Code, Listing, Placement},
    instruction::{Flow, Instruction, Probing, READABLE, SP, bit, members},
};

/// A cookie has one byte for the distance.
const FURTHEST: u64 = 255;

/// Where to probe for the result of a call; and whether other paths lead there too, so that the call
/// itself needs a probe to tell them apart.
pub fn after_call(code: &impl Code, function: &Listing, call: &Call) -> Option<(Placement, bool)> {
    let alone = search(code, function, call.bytes.end, false).map(|place| (place, false));
    alone.or_else(|| {
        decode(code, call.bytes.start).filter(Instruction::is_emulated)?;
        search(code, function, call.bytes.end, true).map(|place| (place, true))
    })
}

/// An instruction that runs once each time that the call before `resume` returns, with the frame
/// unchanged and the result in a register. An emulated one is best.
fn search(code: &impl Code, function: &Listing, resume: u64, may_join: bool) -> Option<Placement> {
    let (isa, mut holds) = (code.isa(), [None; 64]);
    holds[usize::from(isa.results[0])] = Some(());
    // Where calls push nothing, an epilogue may restore the frame pointer before it moves the stack's.
    let frame = bit(SP) | isa.link.map_or(0, |_| bit(isa.frame_pointer));
    let (mut address, mut stepped) = (resume, None);
    while let Some(holder) = members(READABLE).find(|&it| holds[it].is_some())
        && address - resume <= FURTHEST
        && function.bounds.contains(&address)
        && (may_join || !function.jump_targets.contains(&address))
    {
        let instruction = decode(code, address)?;
        let here = |emulated| Some(Placement { address, emulated, registers: vec![holder as u8] });
        match instruction.probing {
            Probing::Emulated => return here(true),
            Probing::Plain => stepped = stepped.or(here(false)),
            Probing::Doubtful => {}
            Probing::Barred => break,
        }
        if instruction.flow != Flow::Next || instruction.writes & frame != 0 {
            break;
        }
        instruction.carry(&mut holds);
        address = instruction.end;
    }
    stepped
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
