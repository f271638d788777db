//! Decodes an instruction as far as its flow and its registers go.
//!
//! The disassemblers that there are don't say which registers an instruction changes, or need a C
//! library. What is not known well here is barred from probes, so that no placement rests on it.

use super::{
    calls, memory,
    word::{LINK, Operand, Word, x},
};
use crate::arch::instruction::{
    Address, Flow, IF_ZERO, Instruction, Probing, UNLESS_ZERO, Value, bit,
};

/// A PLT entry counts as one jump through its slot.
pub fn decode(bytes: &[u8], address: u64) -> Option<Instruction> {
    let word = Word::at(bytes, 0).filter(|_| address.is_multiple_of(4))?;
    let mut it = Instruction { address, end: address.checked_add(4)?, ..Instruction::default() };
    if let Some((slot, length)) = calls::stub(bytes, address) {
        let (flow, writes) =
            (Flow::Jump(Value::Load(Address::in_file(slot))), bit(x(16)) | bit(x(17)));
        return Some(Instruction { end: address.checked_add(length)?, flow, writes, ..it });
    }
    match word.field(25, 4) {
        0b0000 if word.field(16, 16) == 0 => it.flow = Flow::Stop,
        // Scalable vectors and matrices.
        0b0000 | 0b0010 => word.general_or_sp(0, false).write(&mut it, Value::UNKNOWN),
        0b1000 | 0b1001 => with_constant(word, &mut it),
        0b1010 | 0b1011 => control(word, &mut it),
        0b0101 | 0b1101 => with_registers(word, &mut it),
        0b0111 | 0b1111 => with_vectors(word, &mut it),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => memory::access(word, &mut it),
        _ => return None,
    }
    Some(it)
}

fn with_constant(word: Word, it: &mut Instruction) {
    let (is_whole, opcode) = (word.flag(31), word.field(29, 2));
    let (to, from) = (word.general(0, is_whole), word.general(5, is_whole));
    let to_sp = word.general_or_sp(0, is_whole);
    it.probing = Probing::Plain;
    match word.field(23, 3) {
        // `adr` and `adrp`.
        0 | 1 => {
            it.probing = Probing::Emulated;
            word.general(0, true).write(it, Value::Near(word.near(it.address)));
        }
        // `add` and `sub`, which reach `sp` unless they set the flags.
        2 => {
            let amount = u64::from(word.field(10, 12)) << (12 * word.field(22, 1));
            let amount = if word.flag(30) { amount.wrapping_neg() } else { amount };
            let sum = match word.general_or_sp(5, is_whole).read(it) {
                Value::Sum(from, _) => Value::Sum(from, amount),
                _ => Value::UNKNOWN,
            };
            if word.flag(29) { to } else { to_sp }.write(it, sum);
        }
        3 => to_sp.compute(it, &[word.general_or_sp(5, is_whole)]),
        4 => if opcode == 3 { to } else { to_sp }.compute(it, &[from]),
        // `movk`, and then `movz` and `movn`.
        5 if opcode == 3 => to.compute(it, &[to]),
        5 => {
            let value = u64::from(word.field(5, 16)) << (16 * word.field(21, 2));
            let value = if opcode == 0 { !value } else { value };
            to.write(it, Value::Constant(if is_whole { value } else { value & 0xffff_ffff }));
        }
        6 => to.compute(it, &[from, if opcode == 1 { to } else { from }]),
        _ => to.compute(it, &[from, word.general(16, is_whole)]),
    }
}

fn with_registers(word: Word, it: &mut Instruction) {
    let is_whole = word.flag(31);
    let [to, first, third, second] = [0, 5, 10, 16].map(|shift| word.general(shift, is_whole));
    it.probing = Probing::Plain;
    if word.is(0x7fe0_ffe0, 0x2a00_03e0) {
        // `mov`.
        let value = second.read(it);
        to.write(it, value);
    } else if word.is(0x1fe0_0000, 0x1a40_0000) {
        // `ccmp`, with a register or a constant.
        first.read(it);
        if word.flag(11) { first } else { second }.read(it);
    } else if word.is(0x5fe0_0000, 0x5ac0_0000) {
        to.compute(it, &[first]);
    } else if word.is(0x1f20_0000, 0x0b20_0000) {
        // `add` and `sub` that extend a register.
        let to = if word.flag(29) { to } else { word.general_or_sp(0, is_whole) };
        to.compute(it, &[word.general_or_sp(5, is_whole), second]);
    } else if word.is(0x1f00_0000, 0x1b00_0000) {
        to.compute(it, &[first, second, third]);
    } else {
        to.compute(it, &[first, second]);
    }
}

fn with_vectors(word: Word, it: &mut Instruction) {
    let [to, first, second] = [0, 5, 16].map(|shift| word.vector(shift, true));
    it.probing = Probing::Plain;
    let is_conversion = word.is(0x5f20_0000, 0x1e00_0000) || word.is(0x5f20_fc00, 0x1e20_0000);
    let copy = word.is(0xbfe0_8400, 0x0e00_0400).then(|| word.field(11, 4));
    match (is_conversion.then(|| word.field(16, 3)), copy) {
        (Some(2 | 3 | 7), _) => to.compute(it, &[word.general(5, word.flag(31))]),
        (Some(_), _) => word.general(0, word.flag(31)).compute(it, &[first]),
        // `dup`, `ins`, and `smov` and `umov`. An element of 64 bits has this size.
        (_, Some(1)) => to.compute(it, &[word.general(5, word.field(16, 4) == 8)]),
        (_, Some(3)) => to.compute(it, &[to, word.general(5, word.field(16, 4) == 8)]),
        (_, Some(5 | 7)) => word.general(0, word.flag(30)).compute(it, &[first]),
        _ => to.compute(it, &[first, second]),
    }
}

fn control(word: Word, it: &mut Instruction) {
    let address = it.address;
    let branch =
        |width, condition| Flow::Branch { to: word.relative(address, 5, width), condition };
    it.probing = Probing::Emulated;
    it.flow = if word.is(0x7c00_0000, 0x1400_0000) {
        let to = Value::Constant(word.relative(address, 0, 26));
        if word.flag(31) { Flow::Call(to) } else { Flow::Jump(to) }
    } else if word.is(0x7e00_0000, 0x3400_0000) {
        word.general(0, word.flag(31)).read(it);
        branch(19, Some(if word.flag(24) { UNLESS_ZERO } else { IF_ZERO }))
    } else if word.is(0x7e00_0000, 0x3600_0000) {
        word.general(0, false).read(it);
        branch(14, None)
    } else if word.is(0xff00_0000, 0x5400_0000) {
        it.probing = if word.flag(4) { Probing::Barred } else { Probing::Emulated };
        branch(19, [IF_ZERO, UNLESS_ZERO].get(word.field(0, 4) as usize).copied())
    } else if word.is(0xfe00_0000, 0xd600_0000) {
        // The kernel neither emulates nor steps those that check a signature.
        let is_plain = word.is(0x0180_fc1f, 0);
        it.probing = if is_plain { Probing::Emulated } else { Probing::Barred };
        match (word.field(21, 3), word.general(5, true).read(it)) {
            (2, to) if !is_plain || to == Value::Sum(LINK, 0) => Flow::Return,
            (0 | 2, to) => Flow::Jump(to),
            (1, to) => Flow::Call(to),
            _ => Flow::Stop,
        }
    } else {
        it.probing = Probing::Barred;
        system(word, it)
    };
    if matches!(it.flow, Flow::Call(_)) {
        it.writes |= bit(LINK);
    }
}

fn system(word: Word, it: &mut Instruction) -> Flow {
    const THREAD_POINTER: u32 = 0xd53b_d040;
    let changed = |n| Operand { register: Some(x(n)), is_whole: false };
    if word.is(0xffff_f01f, 0xd503_201f) {
        let hint = word.field(5, 7);
        it.is_landing_pad = matches!(hint, 32 | 34 | 36 | 38);
        // `nop`, and the signing of the return address, but not its check.
        if it.is_landing_pad || matches!(hint, 0 | 24..=27) {
            it.probing = Probing::Plain;
        }
        match hint {
            7 | 24..=31 => changed(30).write(it, Value::UNKNOWN),
            8..=15 => changed(17).write(it, Value::UNKNOWN),
            _ => {}
        }
    } else if word.is(0xffe0_0000, 0xd520_0000) {
        word.general(0, true).write(it, Value::UNKNOWN);
        if word.is(!31, THREAD_POINTER) {
            it.probing = Probing::Plain;
        }
    } else if word.is(0xffe0_001f, 0xd400_0001) {
        return Flow::Call(Value::UNKNOWN);
    } else if !word.is(0xffc0_0000, 0xd500_0000) {
        return Flow::Stop;
    }
    Flow::Next
}
