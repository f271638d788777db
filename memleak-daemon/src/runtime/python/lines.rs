//! Decodes a code object's table from instructions to lines.

/// How many lines past the first is the instruction at `offset` bytes. `None` if it has no line.
pub fn line_at(minor: u8, table: &[u8], offset: u64) -> Option<i64> {
    match minor {
        ..=9 => Some(by_starts(table, offset)),
        10 => by_lengths(table, offset),
        _ => by_locations(table, offset),
    }
}

/// Pairs: the bytes up to the next line's first instruction, and the step to that line.
fn by_starts(table: &[u8], offset: u64) -> i64 {
    let starts = table.as_chunks().0.iter().scan(0, |start, &[bytes, step]| {
        *start += u64::from(bytes);
        (*start <= offset).then_some(i64::from(step as i8))
    });
    starts.sum()
}

/// Pairs: the bytes that a line takes, and the step to it.
fn by_lengths(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, step] in table.as_chunks().0 {
        let step = Some(step as i8).filter(|&step| step != i8::MIN);
        (end, line) = (end + u64::from(bytes), line + i64::from(step.unwrap_or(0)));
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// Only an entry's first byte has its top bit set. That gives its form, and its instructions.
fn by_locations(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0i64);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed(&entry[1..]),
            _ => 0,
        };
        end += 2 * (u64::from(entry[0] & 7) + 1);
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, the lowest first. The lowest bit of all is the sign.
fn signed(bytes: &[u8]) -> i64 {
    let number = bytes.split_inclusive(|byte| byte & 0x40 == 0).next().unwrap_or_default();
    let value = number.iter().take(6).rev().fold(0, |all, byte| all << 6 | i64::from(byte & 0x3f));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lines<const N: usize>(minor: u8, table: &[u8], offsets: [u64; N]) -> [Option<i64>; N] {
        offsets.map(|offset| line_at(minor, table, offset))
    }

    #[test]
    fn each_format_gives_steps_both_ways_and_gaps() {
        assert_eq!(lines(9, &[0, 1, 6, 2, 4, 0xff], [0, 6, 10]), [1, 3, 2].map(Some));
        let table = [4, 1, 2, 0x80, 0, 127, 2, 3];
        assert_eq!(lines(10, &table, [2, 4, 6, 8]), [Some(1), None, Some(131), None]);
        // The same line; the next; none; 100 further on; 3 back.
        let table = [0x80, 0, 0xd9, 4, 9, 0xf8, 0xe8, 0x48, 3, 0xf0, 7, 0, 1, 1];
        assert_eq!(
            lines(11, &table, [0, 4, 6, 8, 10]),
            [Some(0), Some(1), None, Some(101), Some(98)]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_instruction_lies_past_the_end_of_any_table(
            table in prop::collection::vec(any::<u8>(), 0..200),
            minor in 10..15u8,
        ) {
            prop_assert_eq!(line_at(minor, &table, 1 << 20), None);
        }
    }
}
