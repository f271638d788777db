//! Decodes the VM's packed numbers, and a method's table from bytecodes to lines.

/// Numbers of one to five bytes, in which a low byte is the last.
pub struct Stream<'a> {
    bytes: &'a [u8],
    /// From JDK 20 on, no byte is zero.
    excluded: u32,
}

const LOW: u8 = 192;

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], version: u64) -> Self {
        Self { bytes, excluded: (version >= 20).into() }
    }

    pub fn number(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = *self.bytes.split_off_first()?;
            sum = sum.wrapping_add(u32::from(byte).checked_sub(self.excluded)? << shift);
            if byte < LOW {
                break;
            }
        }
        Some(sum)
    }

    fn signed(&mut self) -> Option<i64> {
        self.number().map(|number| i64::from(number >> 1) ^ -i64::from(number & 1))
    }

    /// The line whose code starts last at or before a bytecode. The table may be in any order.
    pub fn line_at(mut self, bytecode: u64) -> Option<u32> {
        let (mut start, mut line, mut best) = (0, 0, None);
        while let Some(&byte) = self.bytes.split_off_first().filter(|&&byte| byte != 0) {
            let steps = match byte {
                0xff => self.signed().zip(self.signed())?,
                _ => (i64::from(byte >> 3), i64::from(byte & 7)),
            };
            (start, line) = (start + steps.0, line + steps.1);
            if start <= bytecode as i64 && best.is_none_or(|(earlier, _)| start >= earlier) {
                best = Some((start, line));
            }
        }
        best?.1.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn packed(mut number: u32, excluded: u32) -> Vec<u8> {
        let (mut bytes, low) = (Vec::new(), u32::from(LOW) - excluded);
        while number >= low && bytes.len() < 4 {
            bytes.push(LOW + ((number - low) % 64) as u8);
            number = (number - low) / 64;
        }
        bytes.push((number + excluded) as u8);
        bytes
    }

    #[test]
    fn a_loop_comes_back_to_an_earlier_line() {
        let table = [0xff, 0, 40, 4 << 3 | 1, 0xff, 12, 1, 0, 9];
        let lines = [0, 4, 9, 10, 99].map(|at| Stream::new(&table, 17).line_at(at));
        assert_eq!(lines, [20, 21, 21, 20, 20].map(Some));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_come_back(number in prop_oneof![0..20_000u32, any::<u32>()], version in 17..23u64) {
            let bytes = packed(number, (version >= 20).into());
            let mut stream = Stream::new(&bytes, version);
            prop_assert_eq!((stream.number(), stream.number()), (Some(number), None));
        }
    }
}
