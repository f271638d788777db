//! The 64 bits that tell the one kernel program what each probe is.

use crate::{Group, HIT_COUNTERS, IS_AARCH64, Way, mix, numbered};

/// Where a kernel has no cookies, each probe gets a copy of a tiny program, with its cookie in the
/// place of this number.
pub const RELAYED_COOKIE: u64 = 0x5eed_c00c_1e5e_ed01;

numbered! {
    /// What a probed call does. Each variant lists the arguments that its cookie locates.
    Op {
        /// Size and, optionally, a count.
        Alloc,
        /// Where to store the address, and size.
        AllocInto,
        /// Block, size and, optionally, a count.
        Realloc,
        /// Block.
        Free,
        /// Result. A `ret`, or the jump before it, in a function that must not have a return probe.
        Exit,
        /// Length and protection.
        Map,
        /// Address and length.
        Unmap,
        /// Address, old length, new length and flags.
        Remap,
        /// Address, length and protection.
        Protect,
        /// The dynamic loader is adding or removing code.
        CodeChange,
        /// Block. It is probed in the caller, once the call has returned, and seldom runs.
        Cold,
        /// The same for a caller that is too busy to be probed all the time.
        Hot,
        /// Object. An interpreter is giving it its first reference.
        Born,
        /// No call, but a tick of the clock while a thread runs.
        Sample,
    }
}

impl Op {
    #[inline(always)]
    pub fn group(self) -> Group {
        match self {
            Self::Cold => Group::Cold,
            Self::Born => Group::Births,
            _ if self as u8 <= Self::Exit as u8 || self == Self::Hot => Group::Heap,
            _ => Group::Mappings,
        }
    }

    /// Whether the call's result is still to come, and matters.
    #[inline(always)]
    pub fn has_result(self) -> bool {
        use Op::*;
        !matches!(self, Free | Exit | Unmap | CodeChange | Cold | Hot | Born | Sample)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Cookie(pub u64);

impl Cookie {
    /// The register number for an argument that the call doesn't have. It is the stack pointer's.
    pub const ABSENT: u8 = 4;
    /// Other paths join the one from its call. It counts only once its gate, on that call, has fired.
    pub const GATED: u64 = 1 << 24;
    pub const GATE: u64 = 1 << 25;
    /// Its return probe fires only after its entry has.
    pub const PAIRED: u64 = 1 << 31;
    /// The kernel single-steps the probed instruction.
    pub const STEPPED: u64 = 1 << 32;
    /// The result is read at [`Op::Exit`] probes, since the call may throw.
    pub const BY_EXIT: u64 = 1 << 33;
    /// The call may jump to another probed function.
    pub const MAY_FORWARD: u64 = 1 << 34;
    /// Its hits are counted, so that the busiest probes can be taken out first.
    pub const COUNTED: u64 = 1 << 35;

    /// `registers` holds each argument's register, by the numbers that the daemon's decoders give.
    pub fn new(op: Op, registers: [u8; 4], flags: u64) -> Self {
        let registers = registers.iter().rev().fold(0, |bits, &r| bits << 4 | u64::from(r & 15));
        Self(op as u64 | registers << 8 | flags)
    }

    /// For [`Op::Cold`] and [`Op::Hot`]. The probe lies `distance` bytes past the return address.
    pub fn landing(op: Op, register: u8, distance: u8, flags: u64) -> Self {
        Self::new(op, [register, Self::ABSENT, distance & 15, distance >> 4], flags)
    }

    #[inline(always)]
    pub fn distance(self) -> u64 {
        self.0 >> 16 & 0xff
    }

    /// For [`Op::Born`]. The object lies so many `words` past where the register points or, if that
    /// is [`Self::ABSENT`], its address lies that far up the stack. `place` is in [`crate::Target::hits`].
    pub fn birth(register: u8, words: u8, place: u8) -> Self {
        let rest = u64::from(register & 15) | u64::from(words) << 4 | u64::from(place) << 12;
        Self(Op::Born as u64 | rest << 8)
    }

    /// The offset in bytes, and the place.
    #[inline(always)]
    pub fn birthplace(self) -> (u64, usize) {
        (8 * (self.0 >> 12 & 0xff), usize::from((self.0 >> 20) as u8))
    }

    /// For [`Op::Exit`].
    pub fn exit(way: Way, flags: u64) -> Self {
        Self(Op::Exit as u64 | way.pack() << 8 | flags)
    }

    #[inline(always)]
    pub fn way(self) -> Way {
        Way::unpack(self.0 >> 8)
    }

    /// Completes the cookie with its target, and its probe's offset in the file.
    pub fn at(self, slot: u16, offset: u64) -> Self {
        Self(self.0 | u64::from(slot) << 48 | (offset & 0xfff) << 36)
    }

    #[inline(always)]
    pub fn page_offset(self) -> u64 {
        self.0 >> 36 & 0xfff
    }

    /// Its place in [`crate::Target::hits`]. Two probes that share one only come out together.
    #[inline(always)]
    pub fn counter(self) -> usize {
        (mix(self.page_offset()) >> 32) as usize % HIT_COUNTERS
    }

    #[inline(always)]
    pub fn slot(self) -> u16 {
        (self.0 >> 48) as u16
    }

    #[inline(always)]
    pub fn op(self) -> Option<Op> {
        Op::from_number(self.0 as u8)
    }

    #[inline(always)]
    pub fn register(self, argument: u32) -> u8 {
        (self.0 >> (8 + 4 * argument)) as u8 & 15
    }

    /// Whether the call's one argument is where it was passed, as for most `malloc` and `free` probes.
    #[inline(always)]
    pub fn takes_only_first(self) -> bool {
        (self.0 >> 8) as u16 == if IS_AARCH64 { 0x4440 } else { 0x4447 }
    }

    #[inline(always)]
    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_come_back_as_they_went_in() {
        for &op in Op::ALL {
            let cookie =
                Cookie::new(op, [7, 15, 0, Cookie::ABSENT], Cookie::BY_EXIT).at(255, 0x1abc);
            assert_eq!((cookie.op(), cookie.slot(), cookie.page_offset()), (Some(op), 255, 0xabc));
            assert_eq!([0, 1, 2, 3].map(|n| cookie.register(n)), [7, 15, 0, Cookie::ABSENT]);
            assert!(cookie.has(Cookie::BY_EXIT) && !cookie.has(Cookie::STEPPED));
        }
        let landing = Cookie::landing(Op::Hot, 3, 0xa7, Cookie::STEPPED);
        assert_eq!((landing.register(0), landing.distance()), (3, 0xa7));
        let birth = Cookie::birth(13, 255, 254).at(255, 0xfff);
        assert_eq!((birth.register(0), birth.birthplace()), (13, (2040, 254)));
    }
}
