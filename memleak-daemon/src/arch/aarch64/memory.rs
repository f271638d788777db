//! Decodes loads and stores.

use super::word::{Operand, Word, add_move, x};
use crate::arch::instruction::{Address, Instruction, Place, Probing, Value};

/// How an offset applies to its base register.
#[derive(Clone, Copy, PartialEq)]
enum Indexing {
    Plain,
    Before,
    After,
}

pub fn access(word: Word, it: &mut Instruction) {
    let (size, is_vector) = (word.field(30, 2), word.flag(26));
    let data = |shift, is_whole| match is_vector {
        true => word.vector(shift, is_whole),
        false => word.general(shift, is_whole),
    };
    let indexing = |mode| match mode {
        1 => Indexing::After,
        3 => Indexing::Before,
        _ => Indexing::Plain,
    };
    let (opcode, mode) = (word.field(22, 2), word.field(10, 2));
    if word.is(0x3b00_0000, 0x1800_0000) {
        // A literal. Kernels that emulate it read it as if it were their own memory.
        data(0, size == 1)
            .write(it, Value::Load(Address::in_file(word.relative(it.address, 5, 19))));
    } else if word.is(0x3800_0000, 0x2800_0000)
        && size != 3
        && (is_vector || size != 1 || word.flag(22))
    {
        let scale = 2 + if is_vector { size } else { size / 2 };
        let at = address(word, it, word.signed(15, 7) << scale, indexing(word.field(23, 2)));
        for (shift, past) in [(0, 0), (10, 1 << scale)] {
            let at = Address { offset: at.offset.wrapping_add(past), ..at };
            transfer(it, data(shift, scale >= 3), at, word.flag(22));
        }
    } else if word.is(0x3800_0000, 0x3800_0000) && (word.flag(24) || !word.flag(21) || mode == 2) {
        let scale = if is_vector { size + 4 * (opcode / 2) } else { size };
        let at = if word.flag(24) {
            address(word, it, u64::from(word.field(10, 12)) << scale, Indexing::Plain)
        } else if word.flag(21) {
            let index = word.general(16, word.flag(13));
            index.read(it);
            Address { index: index.register, ..address(word, it, 0, Indexing::Plain) }
        } else {
            address(word, it, word.signed(12, 9), indexing(mode))
        };
        let is_prefetch = !is_vector && size == 3 && opcode == 2;
        if !is_prefetch {
            transfer(it, data(0, scale >= 3), at, if is_vector { opcode & 1 } else { opcode } != 0);
        }
    } else {
        // Atomic and exclusive ones, and rarer kinds. Each may store its register, or change it.
        let at = address(word, it, 0, Indexing::Plain);
        transfer(it, data(0, true), at, false);
        data(0, false).write(it, Value::UNKNOWN);
        if word.is(0x3f00_0000, 0x0800_0000) {
            [10, 16].iter().for_each(|&shift| data(shift, false).write(it, Value::UNKNOWN));
        }
        it.probing = Probing::Barred;
    }
}

/// Also notes what becomes of the base register.
fn address(word: Word, it: &mut Instruction, offset: u64, indexing: Indexing) -> Address {
    let (base, register) = (word.general_or_sp(5, true), x(word.field(5, 5)));
    base.read(it);
    if indexing != Indexing::Plain {
        base.write(it, Value::Sum(register, offset));
    }
    Address::past(register, if indexing == Indexing::After { 0 } else { offset })
}

fn transfer(it: &mut Instruction, data: Operand, at: Address, loads: bool) {
    it.probing = Probing::Plain;
    if loads {
        data.write(it, Value::Load(at));
    } else {
        let value = data.read(it);
        add_move(it, Place::Memory(at), value);
    }
}
