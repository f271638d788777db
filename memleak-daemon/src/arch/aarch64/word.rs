//! The fields of an instruction's 32 bits, and the numbers that its registers are given here.

use crate::arch::instruction::{Instruction, Place, Register, SP, VECTORS, Value, bit};

/// The number of `xN`. A cookie has room for those that carry arguments or last across calls.
pub const fn x(n: u32) -> Register {
    (match n {
        0..=3 | 31 => n % 27,
        4 => 5,
        5..=18 => n + 11,
        19..=28 => n - 13,
        _ => n + 1,
    }) as Register
}

pub const FRAME_POINTER: Register = x(29);
pub const LINK: Register = x(30);
const _: () = assert!(x(31) == SP);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word(pub u32);

/// A register as an instruction names it. `None` is the zero register.
#[derive(Clone, Copy)]
pub struct Operand {
    pub register: Option<Register>,
    /// Whether it is wide enough for an address.
    pub is_whole: bool,
}

impl Word {
    pub fn at(bytes: &[u8], nth: usize) -> Option<Self> {
        bytes.as_chunks().0.get(nth).map(|word| Self(u32::from_le_bytes(*word)))
    }

    pub fn is(self, mask: u32, value: u32) -> bool {
        self.0 & mask == value
    }

    pub fn field(self, shift: u32, width: u32) -> u32 {
        self.0 >> shift & ((1 << width) - 1)
    }

    pub fn flag(self, shift: u32) -> bool {
        self.field(shift, 1) == 1
    }

    pub fn signed(self, shift: u32, width: u32) -> u64 {
        i64::from((self.0 << (32 - shift - width)) as i32 >> (32 - width)) as u64
    }

    /// Where a field that counts instructions from `address` leads.
    pub fn relative(self, address: u64, shift: u32, width: u32) -> u64 {
        address.wrapping_add(self.signed(shift, width) << 2)
    }

    /// The address that `adr` or `adrp` at `address` gives.
    pub fn near(self, address: u64) -> u64 {
        let distance = self.signed(5, 19) << 2 | u64::from(self.field(29, 2));
        match self.flag(31) {
            true => (address & !0xfff).wrapping_add(distance << 12),
            false => address.wrapping_add(distance),
        }
    }

    /// In most fields, 31 is the zero register.
    pub fn general(self, shift: u32, is_whole: bool) -> Operand {
        Operand { register: Some(x(self.field(shift, 5))).filter(|&it| it != SP), is_whole }
    }

    pub fn general_or_sp(self, shift: u32, is_whole: bool) -> Operand {
        Operand { register: Some(x(self.field(shift, 5))), is_whole }
    }

    pub fn vector(self, shift: u32, is_whole: bool) -> Operand {
        Operand { register: Some(VECTORS + self.field(shift, 5) as Register), is_whole }
    }
}

impl Operand {
    /// Notes that an instruction reads it, and returns what it holds.
    pub fn read(self, by: &mut Instruction) -> Value {
        let Some(register) = self.register else { return Value::Constant(0) };
        if self.is_whole {
            by.reads |= bit(register);
            return Value::Sum(register, 0);
        }
        by.samples |= bit(register);
        Value::Low(register)
    }

    /// Notes that an instruction writes it. A half is known only as a constant or a copy.
    pub fn write(self, by: &mut Instruction, value: Value) {
        let Some(register) = self.register else { return };
        by.writes |= bit(register);
        if self.is_whole || matches!(value, Value::Constant(_) | Value::Low(_)) {
            add_move(by, Place::Register(register), value);
        }
    }

    /// Notes that an instruction computes it from these.
    pub fn compute(self, by: &mut Instruction, sources: &[Operand]) {
        sources.iter().for_each(|source| _ = source.read(by));
        self.write(by, Value::Mixed(by.reads, None));
    }
}

pub fn add_move(instruction: &mut Instruction, to: Place, value: Value) {
    if let Some(free) = instruction.moves.iter_mut().find(|it| it.is_none()) {
        *free = Some((to, value));
    }
}
