//! What is asked of machine code, and the answers, in terms that any instruction set shares.

use std::{collections::BTreeSet, ops::Range};

use memleak_common::Way;

use super::isa::Isa;

/// Machine code, by the addresses that its file gives it.
pub trait Code {
    fn isa(&self) -> &'static Isa;

    /// The executable bytes from an address on.
    fn code_at(&self, address: u64) -> Option<&[u8]>;

    /// The bounds of the function that holds an address, where they are known.
    fn bounds(&self, address: u64) -> Option<Range<u64>>;

    /// Where a jump through a slot of the global offset table goes, if that is in the same file.
    fn import(&self, _slot: u64) -> Option<u64> {
        None
    }

    /// Whether a slot holds a function that returns its first argument, as `memcpy` does.
    fn returns_argument(&self, _slot: u64) -> bool {
        false
    }
}

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    At(u64),
    /// To the address that is kept there.
    InSlot(u64),
    /// To the address that is kept where that slot points, as with a library's function pointer.
    BehindSlot(u64),
    Unknown,
}

/// A call, or a jump that leaves its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub bytes: Range<u64>,
    pub callee: Callee,
    pub is_jump: bool,
    /// Those of the first arguments that are constants.
    pub arguments: [Option<u64>; 3],
}

/// A function, every byte of which has been decoded.
#[derive(Debug, Default)]
pub struct Listing {
    pub bounds: Range<u64>,
    pub calls: Vec<Call>,
    pub jump_targets: BTreeSet<u64>,
}

/// The code that runs in an entry's own stack frame: its function, and those it jumps to.
#[derive(Debug, Default)]
pub struct Body {
    pub ranges: Vec<Range<u64>>,
    pub jump_targets: BTreeSet<u64>,
    pub returns: Vec<u64>,
    /// Each place at which it begins, or goes on after a jump or a call; with the jump, if direct.
    pub edges: Vec<(Option<u64>, u64)>,
    /// It jumps to an address that it computes, so there may be more edges.
    pub computes_jumps: bool,
    /// It jumps to another entry, or to an address that it computes.
    pub forwards: bool,
    /// It jumps to another file's function, which then returns in its place.
    pub leaves: bool,
    /// All of it decoded, within the limit.
    pub decoded: bool,
    /// All of it lies in functions with known bounds, so no instruction is a guess.
    pub bounded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub address: u64,
    pub emulated: bool,
    /// The register that holds each wanted argument there.
    pub registers: Vec<u8>,
}

/// Where a function's result can be read.
pub struct Exit {
    pub address: u64,
    pub emulated: bool,
    pub way: Way,
}

/// An instruction that runs once for each new object of an interpreter's.
pub struct Birth {
    pub address: u64,
    pub object: Referent,
}

/// Where an address is, at some instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// It is so many bytes more than a register.
    Register(u8, u64),
    /// It lies so many bytes up the stack.
    Stacked(u64),
}

/// What a probe needs at its instruction.
pub struct Needs<'a> {
    /// Positions in the call's argument list.
    pub arguments: &'a [u8],
    /// The stack pointer and any link register must be as on entry: a return probe replaces the
    /// return address.
    pub return_address: bool,
}

#[cfg(test)]
pub mod sample {
    use super::*;

    pub const BASE: u64 = 0x1000;

    /// One x86-64 function at [`BASE`].
    pub struct Function(pub Vec<u8>);

    impl Function {
        /// Parses lines of `hex bytes ; disassembly`.
        pub fn new(listing: &str) -> Self {
            let hex =
                listing.lines().flat_map(|line| line.split(';').next().unwrap().split_whitespace());
            Self(hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect())
        }
    }

    impl Code for Function {
        fn isa(&self) -> &'static Isa {
            &crate::arch::x86_64::ISA
        }

        fn code_at(&self, address: u64) -> Option<&[u8]> {
            self.0.get(address.checked_sub(BASE)? as usize..)
        }

        fn bounds(&self, address: u64) -> Option<Range<u64>> {
            Some(BASE..BASE + self.0.len() as u64).filter(|bounds| bounds.contains(&address))
        }
    }
}
