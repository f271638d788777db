//! How the kernel programs find an interpreter's frames, and how they send each one.

use crate::{mix, numbered};

/// The most of an interpreter's frames that a stack can keep, and of its threads that are searched.
pub const MAX_INTERPRETED: usize = 128;
pub const MAX_THREADS: u32 = 1024;
/// The most classes whose births are recorded at a time.
pub const MAX_CLASSES: usize = 8;
/// For [`Field::Through`] and [`Field::Mark`], in an interpreter that has no such thing.
pub const NO_FIELD: u64 = u64::MAX;

numbered! {
    /// The places in [`crate::Target::interpreter`]. All but the first are offsets.
    Field {
        /// The address of the pointer to the interpreter's state, or zero.
        State,
        FirstThread,
        NextThread,
        /// Of the thread's `pthread_t`, which lies at the top of its stack.
        ThreadId,
        /// Of its innermost frame, or of a record that has that at `Through`.
        Frame,
        Through,
        Caller,
        Code,
        Position,
        /// Of a byte that tells where the frames of one native call end.
        Mark,
        /// In the code: three words that tell it from other code that has had its address.
        Identity,
    }
}

/// One of an interpreter's frames, in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interpreted {
    pub code: u64,
    pub identity: u32,
    /// The low half of the word at [`Field::Position`].
    pub position: u32,
    pub mark: u8,
}

impl Interpreted {
    #[inline(always)]
    pub fn identity([a, b, c]: [u64; 3]) -> u32 {
        (mix(mix(mix(a) ^ b) ^ c) >> 32) as u32
    }

    #[inline(always)]
    pub fn pack(self) -> [u64; 2] {
        let code = self.code << 8 | u64::from(self.mark);
        [code, u64::from(self.identity) << 32 | u64::from(self.position)]
    }

    pub fn unpack([code, rest]: [u64; 2]) -> Self {
        let (identity, position) = ((rest >> 32) as u32, rest as u32);
        Self { code: code >> 8, identity, position, mark: code as u8 }
    }
}

/// What one place in an interpreter has been seen to make. It fits a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offspring(pub u64);

impl Offspring {
    /// It has made an object of a class that is wanted.
    pub const WANTED: Self = Self(u64::MAX - 1);
    const MIXED: u64 = u64::MAX;
    const COUNT: u64 = 0xff;

    #[inline(always)]
    pub fn with(self, class: u64) -> Self {
        Self(match self.0 {
            0 => class << 8 | 1,
            _ if self == Self::WANTED => self.0,
            seen if seen >> 8 != class => Self::MIXED,
            seen => seen + u64::from(seen & Self::COUNT != Self::COUNT),
        })
    }

    /// The class, if the place has made many objects and all were of it.
    pub fn sole_class(self) -> Option<u64> {
        (self.0 < Self::WANTED.0 && self.0 & Self::COUNT == Self::COUNT).then_some(self.0 >> 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_comes_back_as_it_went_in() {
        let frame = Interpreted { code: 0x7fff_1234_5670, identity: !0, position: !1, mark: 3 };
        assert_eq!(Interpreted::unpack(frame.pack()), frame);
    }

    #[test]
    fn one_object_of_another_class_counts_for_ever() {
        let after = |seen, count, class| (0..count).fold(seen, |it: Offspring, _| it.with(class));
        assert_eq!(after(Offspring(0), 200, 16).sole_class(), None);
        let many = after(Offspring(0), 1000, 16);
        assert_eq!(many.sole_class(), Some(16));
        assert_eq!(after(many.with(32), 1000, 32).sole_class(), None);
    }
}
