//! A segment of version 2: aligned memory that starts with a table of records, one for each slice.

use super::page::{Fields, Page, Record, SLICE};
use crate::{heap::pages::Pages, spans::Span};

pub const SEGMENT: u64 = 32 << 20;
/// With the table.
pub const HEADER_BYTES: u64 = SLICE;
const ENTRIES: u64 = SEGMENT / SLICE;
/// A record's count of slices and, in the last of them, how many bytes back the first one's is.
const COUNT: (usize, usize) = (0, 4);
const BACK: (usize, usize) = (4, 4);
/// A block of this size or more fills its page, as the oldest records have no room to say more.
const HUGE: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Format {
    /// The offsets of the count of used pages, which the cookie follows, and of the table. The five
    /// words before that are: slices, slices of the header, kind, entries of the table, and owner.
    used: u64,
    table: u64,
    fields: &'static Fields,
    /// Where a page's first block is, given where its slices start.
    start: fn(&Record, u64) -> u64,
    /// Where a record has its heap, and that its list of delayed frees, which its owner follows.
    heap: usize,
    pub delayed: u64,
}

const NARROW: Fields =
    Fields { bytes: 80, size: (28, 4), counts: [24, 10, 12], lists: [16, 32, 40] };
const WIDE: Fields = Fields { bytes: 96, size: (40, 8), counts: [32, 10, 12], lists: [16, 24, 56] };

const V2_0_9: Format = Format {
    used: 208,
    table: 264,
    fields: &NARROW,
    start: |record, slices| slices + if record.field(NARROW.size) <= 1024 { 384 } else { 0 },
    heap: 48,
    delayed: 2840,
};
const V2_1_0: Format = Format {
    start: |record, slices| match record.field(NARROW.size) {
        size @ ..=64 => slices + 3 * size,
        size @ ..=512 => slices + size,
        _ => slices,
    },
    ..V2_0_9
};
const V2_1_4: Format = Format {
    fields: &WIDE,
    start: |record, _| record.field((48, 8)),
    heap: 64,
    delayed: 8,
    ..V2_0_9
};
const V2_1_9: Format = Format { used: 216, table: 288, ..V2_1_4 };
pub const FORMATS: [Format; 4] = [V2_1_9, V2_1_4, V2_1_0, V2_0_9];

pub struct Segment {
    pub span: Span,
    /// Its pages, each with its heap, and its free stretches.
    pub parts: Vec<Part>,
    /// What the table does not account for.
    pub unread: u64,
    /// The thread, or 0 if it has been abandoned or freed.
    pub owner: u64,
}

pub enum Part {
    Page(Page, u64),
    Free(Span),
}

impl Format {
    /// The same for all segments of one copy of mimalloc.
    pub fn key(&self, pages: &mut Pages, start: u64) -> Option<u64> {
        Some(pages.word(start + self.used + 8)? ^ start)
    }

    pub fn read(&self, pages: &mut Pages, start: u64) -> Option<Segment> {
        let mut before = |words: u64| pages.word(start + self.table - 8 * words);
        let [slices, header, kind, entries, owner] = [5, 4, 3, 2, 1].map(&mut before);
        let (slices, huge) = (slices.filter(|it| (2..1 << 31).contains(it))?, kind? as u32 == 1);
        let first = Record::read(pages, start + self.table, self.fields)?;
        let sound = (huge || kind? as u32 == 0 && slices == ENTRIES)
            && entries? == slices.min(ENTRIES)
            && (header?, first.field(COUNT), first.field(self.fields.size)) == (1, 1, SLICE);
        let span = Some(start..start + slices * SLICE).filter(|_| sound)?;
        let mut segment = Segment { span, parts: Vec::new(), unread: 0, owner: owner? };
        let mut index = 1;
        while index < slices {
            let part = self.part(pages, start, index).filter(|&(_, count)| match huge {
                true => index + count == slices,
                false => index + count <= slices,
            });
            let Some((part, count)) = part else { break };
            segment.parts.push(part);
            index += count;
        }
        segment.unread = (slices - index) * SLICE;
        Some(segment)
    }

    /// What starts at a slice, and how many slices it takes.
    fn part(&self, pages: &mut Pages, segment: u64, index: u64) -> Option<(Part, u64)> {
        let (fields, stride) = (self.fields, self.fields.bytes as u64);
        let at = segment + self.table + index * stride;
        let record = Record::read(pages, at, fields).filter(|record| record.field(BACK) == 0)?;
        let count = Some(record.field(COUNT)).filter(|&count| count > 0)?;
        let span = segment + index * SLICE..segment + (index + count) * SLICE;
        let mut counts = record.counts(fields);
        if counts.is_blank() {
            // Any other size marks slices that are being taken or given back.
            let settled = counts.size == 0 && count > 1 && index + count <= ENTRIES;
            let last = Record::read(pages, at + (count - 1) * stride, fields);
            let closed = last.is_some_and(|last| last.field(BACK) == (count - 1) * stride);
            return (closed || !settled).then_some((Part::Free(span), count));
        }
        if counts.size == HUGE {
            counts.size = span.end - span.start;
        }
        let start = Some((self.start)(&record, span.start)).filter(|start| span.contains(start))?;
        let page = Page { at, fields, counts, area: start..span.end };
        page.is_sound(0).then(|| (Part::Page(page, record.field((self.heap, 8))), count))
    }
}
