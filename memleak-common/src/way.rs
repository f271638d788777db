//! How a function returns from a probe that lies some instructions before its `ret`.

/// The default is that of the `ret` itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Way {
    /// The function returns from here only if the flags meet this x86 condition code.
    pub condition: Option<u8>,
    /// The register that holds the result.
    pub result: u8,
    /// The words of stack that lie below the return address, and the one that holds the caller's `rbp`.
    pub words: u8,
    pub frame_pointer: Option<u8>,
}

impl Way {
    pub const MOST_WORDS: u8 = 62;

    /// As 22 bits, of which the first four are the result's register.
    pub(crate) fn pack(self) -> u64 {
        let optional = |value: Option<u8>| value.map_or(0, |value| u64::from(value) + 1);
        u64::from(self.result)
            | optional(self.condition) << 4
            | u64::from(self.words) << 10
            | optional(self.frame_pointer) << 16
    }

    #[inline(always)]
    pub(crate) fn unpack(bits: u64) -> Self {
        let field = |shift: u32| (bits >> shift) as u8 & 63;
        Self {
            condition: field(4).checked_sub(1),
            result: bits as u8 & 15,
            words: field(10),
            frame_pointer: field(16).checked_sub(1),
        }
    }

    #[inline(always)]
    pub fn is_taken(self, flags: u64) -> bool {
        let Some(code) = self.condition else { return true };
        let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1);
        let less = sign ^ overflow;
        let met = overflow
            | carry << 1
            | zero << 2
            | (carry | zero) << 3
            | sign << 4
            | parity << 5
            | less << 6
            | (less | zero) << 7;
        (met >> (code >> 1) ^ u64::from(code)) & 1 != 0
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// Compares, and gives the flags and what the processor makes of each condition.
    macro_rules! compare {
        ($a:expr, $b:expr, $($name:literal)*) => {[$({
            let (flags, met): (u64, u8);
            // SAFETY: it changes only its outputs and the flags, and pops what it pushes.
            unsafe {
                core::arch::asm!(
                    "cmp {a}, {b}", concat!("set", $name, " {met}"), "pushfq", "pop {flags}",
                    a = in(reg) $a, b = in(reg) $b, met = out(reg_byte) met, flags = out(reg) flags,
                );
            }
            (flags, met == 1)
        }),*]};
    }

    #[test]
    fn conditions_are_judged_as_the_processor_does() {
        let numbers = [0, 1, 3, u64::MAX, 1 << 63, (1 << 63) - 1];
        for (a, b) in numbers.into_iter().flat_map(|a| numbers.map(|b| (a, b))) {
            let all = compare!(a, b, "o" "no" "b" "ae" "e" "ne" "be" "a" "s" "ns" "p" "np" "l" "ge" "le" "g");
            for (code, (flags, met)) in (0..).zip(all) {
                let way =
                    Way { condition: Some(code), result: 15, words: 62, frame_pointer: Some(61) };
                assert_eq!((Way::unpack(way.pack()), way.is_taken(flags)), (way, met));
            }
        }
    }
}
