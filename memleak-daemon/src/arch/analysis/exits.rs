//! Chooses where to read the result of a function that must not have a return probe.
//!
//! On x86-64 the kernel single-steps a `ret`, but emulates the jump that leads to it. There the flags tell
//! which way the jump goes, and the result is mostly in a register already.

use std::collections::{BTreeMap, BTreeSet};

use memleak_common::Way;

use super::flow::decode;
use crate::arch::{
    code::{Body, Code, Exit},
    instruction::{Base, Flow, Instruction, Probing, READABLE, SP, Value, bit},
};

/// A function with more edges, or a longer stretch between two jumps, is probed at each `ret`.
const MOST_EDGES: usize = 1024;
const LONGEST_STRETCH: usize = 256;

/// Each call that returns passes one of these. `is_free` says whether an address can take a probe.
/// `None` if some way out can have none.
pub fn exits(code: &impl Code, body: &Body, is_free: impl Fn(u64) -> bool) -> Option<Vec<Exit>> {
    let probing = |ret| decode(code, ret).map_or(Probing::Barred, |it| it.probing);
    if body.returns.iter().any(|&ret| probing(ret) == Probing::Barred) {
        return None;
    }
    let (mut early, mut at_ret) = (BTreeMap::new(), BTreeSet::new());
    let moves = !body.computes_jumps
        && body.edges.len() <= MOST_EDGES
        && body.returns.iter().all(|&ret| probing(ret) != Probing::Emulated);
    for &(jump, to) in body.edges.iter().filter(|_| moves) {
        let Some(stretch) = stretch(code, to) else {
            at_ret.extend(&body.returns);
            continue;
        };
        let Some(ret) = stretch.last().map(|it| it.address).filter(|it| body.returns.contains(it))
        else {
            continue;
        };
        let jump = jump.filter(|&it| is_free(it) && !early.contains_key(&it));
        match jump.and_then(|jump| Some((jump, way(code, jump, to, &stretch)?))) {
            Some((jump, way)) => _ = early.insert(jump, (ret, way)),
            None => _ = at_ret.insert(ret),
        }
    }
    at_ret.extend(body.returns.iter().filter(|_| !moves));
    early.retain(|_, (ret, _)| !at_ret.contains(ret));
    let early = early.into_iter().map(|(address, (_, way))| Exit { address, emulated: true, way });
    let on_ret = |address| Exit {
        address,
        emulated: probing(address) == Probing::Emulated,
        way: Way::default(),
    };
    Some(early.chain(at_ret.into_iter().map(on_ret)).collect())
}

/// The instructions from an address on, up to one that doesn't lead to the next.
fn stretch(code: &impl Code, mut address: u64) -> Option<Vec<Instruction>> {
    let (mut all, bounds) = (Vec::new(), code.bounds(address));
    // A call that never returns can be a function's last instruction.
    while bounds.as_ref().is_some_and(|bounds| bounds.contains(&address)) {
        let instruction = decode(code, address).filter(|_| all.len() < LONGEST_STRETCH)?;
        all.push(instruction);
        if instruction.flow != Flow::Next {
            break;
        }
        address = instruction.end;
    }
    Some(all)
}

/// What a probe on a jump must know, for when it goes to `to` and so through the stretch.
fn way(code: &impl Code, jump: u64, to: u64, stretch: &[Instruction]) -> Option<Way> {
    let (isa, mut way) = (code.isa(), Way::default());
    if let Flow::Branch { to: target, condition } =
        decode(code, jump).filter(Instruction::is_emulated)?.flow
    {
        // The last bit of a condition's code negates it.
        way.condition = Some(condition? ^ u8::from(to != target));
    }
    let mut holds = std::array::from_fn(|register| Some(register as u8));
    for instruction in &stretch[..stretch.len() - 1] {
        if instruction.writes & bit(isa.frame_pointer) != 0 {
            let Value::Load(at) = instruction.value_of(isa.frame_pointer)? else { return None };
            at.from(Base::Register(SP)).filter(|&offset| offset == 0)?;
            way.frame_pointer = Some(way.words);
        }
        if instruction.writes & bit(SP) != 0 {
            let Value::Sum(SP, bytes) = instruction.value_of(SP)? else { return None };
            let words = u8::try_from(bytes / 8).ok().filter(|_| bytes % 8 == 0)?;
            way.words = way.words.checked_add(words)?;
        }
        instruction.carry(&mut holds);
    }
    way.result = holds[usize::from(isa.results[0])].filter(|&it| READABLE & bit(it) != 0)?;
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
        all.unwrap()
            .into_iter()
            .map(|it| (it.address - BASE, it.emulated.then_some(it.way)))
            .collect()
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
