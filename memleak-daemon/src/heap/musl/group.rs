//! A group is a row of up to 32 slots of one size. Its record lies elsewhere, and each points to
//! the other.

use crate::{heap::pages::Pages, spans::Span};

pub const RECORD: u64 = 40;
/// Sizes and offsets are multiples of this, and a group's own header takes one.
const UNIT: u64 = 16;
/// The last bytes of a slot are the header of the next.
const HEADER: u64 = 4;
/// A record counts in pages of this size on every machine.
const MAP_UNIT: u64 = 4096;
/// The class of a block that has a mapping to itself.
const MAPPED: usize = 63;
/// Each class's slots, in units.
const CLASSES: [u16; 48] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 18, 20, 25, 31, 36, 42, 50, 63, 72, 84, 102, 127, 146,
    170, 204, 255, 292, 340, 409, 511, 584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730,
    3276, 4095, 4680, 5460, 6552, 8191,
];
/// Marks in a slot's header: its block starts further on; it holds a smaller group; its spare bytes
/// are counted at its end.
const SHIFTED: u8 = 7;
const GROUP: u8 = 6;
const LONG_SPARE: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub start: u64,
    pub record: u64,
    pub stride: u64,
    pub slots: u32,
    /// A bit for each slot.
    pub free: u32,
}

/// A record that describes no group that musl could have made.
pub struct Senseless;

impl Group {
    /// `None` for a record that is not in use.
    pub fn read(pages: &mut Pages, record: u64) -> Result<Option<Self>, Senseless> {
        let mut word = |offset| pages.word(record + offset).ok_or(Senseless);
        let (start, masks, shape) = (word(16)?, word(24)?, word(32)?);
        if start == 0 && shape == 0 {
            return Ok(None);
        }
        let (slots, class) = ((shape & 31) as u32 + 1, (shape >> 6 & 63) as usize);
        let mapped = (shape >> 12).checked_mul(MAP_UNIT).ok_or(Senseless)?;
        let stride = match CLASSES.get(class) {
            _ if slots == 1 && mapped > 0 && (class < CLASSES.len() || class == MAPPED) => {
                mapped - UNIT
            }
            Some(&units) => u64::from(units) * UNIT,
            None => return Err(Senseless),
        };
        let free = (masks | masks >> 32) as u32;
        let group = Self { start, record, stride, slots, free };
        let length = UNIT + stride * u64::from(slots);
        let fits = start.checked_add(length).is_some()
            && start.is_multiple_of(if mapped > 0 { MAP_UNIT } else { UNIT })
            && start > 0
            && (mapped == 0 || length <= mapped)
            && u64::from(free) >> slots == 0;
        fits.then_some(Some(group)).ok_or(Senseless)
    }

    pub fn span(&self) -> Span {
        self.start..self.slot(self.slots).start
    }

    pub fn slot(&self, index: u32) -> Span {
        let start = self.start + UNIT + self.stride * u64::from(index);
        start..start.saturating_add(self.stride)
    }

    /// Whether the memory agrees with the record.
    pub fn is_there(&self, pages: &mut Pages) -> bool {
        let ends = pages.mapping(self.span().end - 1).is_some_and(|it| it.writable);
        let is_whole = self.slots > 1 || self.free != 0 || self.block(pages, 0).is_some();
        ends && is_whole && pages.word(self.start) == Some(self.record)
    }

    /// What the program asked for, of a slot in use. `None` if it has been freed meanwhile.
    pub fn block(&self, pages: &mut Pages, index: u32) -> Option<Span> {
        let slot = self.slot(index);
        let (mut start, end) = (slot.start, slot.end - HEADER);
        let [_, mut mark, low, high] = pages.array(start - HEADER)?;
        if mark == SHIFTED << 5 {
            start += UNIT * u64::from(u16::from_le_bytes([low, high]));
            [_, mark, _, _] = pages.array(start - HEADER)?;
        }
        let spare = match mark >> 5 {
            LONG_SPARE => u32::from_le_bytes(pages.array(end - HEADER)?).into(),
            GROUP => 0,
            short if short < LONG_SPARE => short.into(),
            _ => return None,
        };
        let end = end.checked_sub(spare).filter(|&end| end >= start)?;
        (u32::from(mark & 31) == index).then_some(start..end)
    }
}
