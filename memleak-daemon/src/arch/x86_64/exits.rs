//! Chooses where to read the result of a function that must not have a return probe.
//!
//! The kernel single-steps a `ret`, but emulates the jump that leads to it. There the flags tell
//! which way the jump goes, and the result is mostly in a register already.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, Register};
use memleak_common::Way;

use super::{
    flow::decode,
    passing::writes,
    placement::{copy, is_emulated},
};
use crate::arch::code::{Body, Code, Exit};

/// A function with more edges, or a longer stretch between two jumps, is probed at each `ret`.
const MOST_EDGES: usize = 1024;
const LONGEST_STRETCH: usize = 256;

/// Each call that returns passes one of these. `is_free` says whether an address can take a probe.
pub fn exits(code: &impl Code, body: &Body, is_free: impl Fn(u64) -> bool) -> Vec<Exit> {
    let (mut early, mut stepped) = (BTreeMap::new(), BTreeSet::new());
    let is_plain = !body.computes_jumps && body.edges.len() <= MOST_EDGES;
    for &(jump, to) in body.edges.iter().filter(|_| is_plain) {
        let Some(stretch) = stretch(code, to) else {
            stepped.extend(&body.returns);
            continue;
        };
        let Some(ret) = stretch.last().map(Instruction::ip).filter(|it| body.returns.contains(it))
        else {
            continue;
        };
        let jump = jump.filter(|&it| is_free(it) && !early.contains_key(&it));
        match jump.and_then(|jump| Some((jump, way(code, jump, to, &stretch)?))) {
            Some((jump, way)) => _ = early.insert(jump, (ret, way)),
            None => _ = stepped.insert(ret),
        }
    }
    stepped.extend(body.returns.iter().filter(|_| !is_plain));
    early.retain(|_, (ret, _)| !stepped.contains(ret));
    let early = early.into_iter().map(|(address, (_, way))| Exit { address, emulated: true, way });
    let at_ret = |address| Exit { address, emulated: false, way: Way::default() };
    early.chain(stepped.into_iter().map(at_ret)).collect()
}

/// The instructions from an address on, up to one that doesn't lead to the next.
fn stretch(code: &impl Code, mut address: u64) -> Option<Vec<Instruction>> {
    let (mut all, bounds) = (Vec::new(), code.bounds(address));
    // A call that never returns can be a function's last instruction.
    while bounds.as_ref().is_some_and(|bounds| bounds.contains(&address)) {
        let instruction = decode(code, address).filter(|_| all.len() < LONGEST_STRETCH)?;
        all.push(instruction);
        if instruction.flow_control() != FlowControl::Next {
            break;
        }
        address = instruction.next_ip();
    }
    Some(all)
}

/// What a probe on a jump must know, for when it goes to `to` and so through the stretch.
fn way(code: &impl Code, jump: u64, to: u64, stretch: &[Instruction]) -> Option<Way> {
    let jump = decode(code, jump).filter(|jump| is_emulated(code, jump))?;
    let mut way = Way::default();
    if jump.is_jcc_short_or_near() {
        // The last bit of a condition's code negates it.
        let code = jump.condition_code() as u8 - 1;
        way.condition = Some(code ^ u8::from(to != jump.near_branch_target()));
    }
    let mut holds: [_; 16] = std::array::from_fn(|register| Some(register as u8));
    let mut factory = InstructionInfoFactory::new();
    for instruction in &stretch[..stretch.len() - 1] {
        let target = instruction.op0_register();
        let words = match instruction.mnemonic() {
            Mnemonic::Pop if target.is_gpr64() && target != Register::RSP => Some(1),
            Mnemonic::Add if target == Register::RSP => {
                Some(instruction.try_immediate(1).ok().filter(|bytes| bytes % 8 == 0)? / 8)
            }
            _ => None,
        };
        let copied = copy(instruction).map(|(to, from)| (to, holds[from]));
        for used in
            factory.info(instruction).used_registers().iter().filter(|it| writes(it.access()))
        {
            match used.register().full_register() {
                Register::RSP if words.is_some() => {}
                Register::RBP if words.is_some() => way.frame_pointer = Some(way.words),
                Register::RSP | Register::RBP => return None,
                register if register.is_gpr64() => holds[register.number()] = None,
                _ => {}
            }
        }
        copied.inspect(|&(to, held)| holds[to] = held);
        way.words = way.words.checked_add(words.unwrap_or(0).try_into().ok()?)?;
    }
    way.result = holds[Register::RAX.number()].filter(|&it| it != Register::RSP.number() as u8)?;
    (way.words <= Way::MOST_WORDS).then_some(way)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{
        code::sample::{BASE, Function},
        follow,
    };

    /// Each probe's offset and, unless it is on a `ret`, its way.
    fn probes(listing: &str, taken: u64) -> Vec<(u64, Option<Way>)> {
        let code = Function::new(listing);
        let all = exits(&code, &follow(&code, BASE, &BTreeSet::new()), |it| it != BASE + taken);
        all.into_iter().map(|it| (it.address - BASE, it.emulated.then_some(it.way))).collect()
    }

    const FAST_AND_SLOW: &str = "
        55             ; push rbp
        53             ; push rbx
        74 06          ; je slow
        4c 89 d8       ; mov rax, r11
        5b             ; out: pop rbx
        5d             ; pop rbp
        c3             ; ret
        e8 00 10 00 00 ; slow: call
        eb f6          ; jmp out";

    #[test]
    fn every_jump_that_leads_to_a_ret_is_probed_in_its_place() {
        let slow = Way { words: 2, frame_pointer: Some(1), ..Way::default() };
        let fast = Way { condition: Some(5), result: 11, ..slow };
        assert_eq!(probes(FAST_AND_SLOW, 0), [(2, Some(fast)), (15, Some(slow))]);
    }

    #[test]
    fn the_ret_is_probed_if_any_way_to_it_can_not_be() {
        assert_eq!(probes(FAST_AND_SLOW, 2), [(9, None)]);
        let loaded = FAST_AND_SLOW.replace("4c 89 d8", "48 8b 07");
        assert_eq!(probes(&loaded, 0), [(9, None)]);
        assert_eq!(probes("74 05 ; je out\n e8 00 10 00 00 ; call\n c3", 9), [(7, None)]);
        assert_eq!(probes("74 02 ; je out\n ff e1 ; jmp rcx\n c3", 9), [(4, None)]);
        assert_eq!(probes("74 01 ; je other\n c3\n c3", 9).len(), 2);
        assert_eq!(probes("74 00 ; je next\n c3", 9), [(2, None)]);
    }
}
