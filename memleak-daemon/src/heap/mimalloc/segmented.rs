//! Walks the heaps of version 2. No list has all its segments, so each aligned address is tried.

use rustc_hash::FxHashSet;

use super::{
    blocks::Blocks,
    page::TRIES,
    segment::{FORMATS, Format, HEADER_BYTES, Part, SEGMENT, Segment},
};
use crate::{arch::PAGE, heap::pages::Pages, spans::Span};

/// How many aligned addresses are tried, which makes 8 TiB. A larger mapping is no heap.
const MAX_PLACES: usize = 1 << 18;
const MAX_DELAYED: usize = 1 << 20;

pub fn any(pages: &mut Pages) -> bool {
    let mut formats = FORMATS;
    mapped(pages).into_iter().any(|mut rest| {
        while let Some(run) = pages.first_resident(rest.clone()) {
            let start = run.start.next_multiple_of(SEGMENT);
            if start < rest.end && read(pages, &mut formats, start).is_some() {
                return true;
            }
            rest.start = (start + SEGMENT).min(rest.end);
        }
        false
    })
}

pub fn walk(pages: &mut Pages, blocks: &mut Blocks) {
    let (mut formats, mut heaps, mut keys) = (FORMATS, FxHashSet::default(), FxHashSet::default());
    let (mut end, mut spare, mut others) = (0, 0..0, Vec::new());
    let mut places = mapped(pages).into_iter().flat_map(|span| span.step_by(SEGMENT as usize));
    for start in places.by_ref().take(MAX_PLACES) {
        if start < end {
            continue;
        }
        let Some(segment) = read_afresh(pages, &mut formats, start) else {
            if spare.contains(&start) {
                spare_part(pages, blocks, start..spare.end);
            } else {
                others.push(start);
            }
            continue;
        };
        keys.extend(formats[0].key(pages, start));
        // A freed segment keeps its header, though newer ones may have been made further on in it.
        if let ([Part::Free(_)], 0) = (&segment.parts[..], segment.unread) {
            spare = segment.span;
            spare_part(pages, blocks, start + HEADER_BYTES..spare.end);
            continue;
        }
        (end, spare) = (segment.span.end, 0..0);
        give(pages, blocks, segment, &formats[0], &mut heaps);
    }
    for start in others.into_iter().chain(places.next()) {
        let marked = formats[0].key(pages, start).is_some_and(|key| keys.contains(&key));
        if marked && is_damaged(pages, &mut formats, start)
            || pages.swapped_bytes(start..start + PAGE) > 0
        {
            blocks.unread(SEGMENT);
        }
    }
}

/// For a header that has mimalloc's cookie. It may only have been in the making.
fn is_damaged(pages: &mut Pages, formats: &mut [Format], start: u64) -> bool {
    pages.forget(start..start + HEADER_BYTES);
    read(pages, formats, start).is_none()
}

/// The anonymous mappings, each from its first aligned address.
fn mapped(pages: &Pages) -> Vec<Span> {
    let anonymous = pages.mappings().iter().filter(|it| it.writable && !it.is_file());
    let spans = anonymous
        .map(|it| it.range.start.saturating_add(SEGMENT - 1) / SEGMENT * SEGMENT..it.range.end);
    spans
        .filter(|span| !span.is_empty() && span.end - span.start < MAX_PLACES as u64 * SEGMENT / 2)
        .collect()
}

/// Reads it in the format that explains most of it, which is then the first.
fn read(pages: &mut Pages, formats: &mut [Format], start: u64) -> Option<Segment> {
    let mut best: Option<(usize, Segment)> = None;
    for (nth, format) in formats.iter().enumerate() {
        let least = best.as_ref().map_or(u64::MAX, |(_, best)| best.unread);
        let better = (least > 0).then(|| format.read(pages, start)).flatten();
        best = better.filter(|segment| segment.unread < least).map(|it| (nth, it)).or(best);
    }
    let (nth, segment) = best?;
    formats.swap(0, nth);
    Some(segment)
}

fn read_afresh(pages: &mut Pages, formats: &mut [Format], start: u64) -> Option<Segment> {
    let mut segment = read(pages, formats, start)?;
    for _ in 1..TRIES {
        if segment.unread > 0 {
            pages.forget(start..start + HEADER_BYTES);
            segment = read(pages, formats, start)?;
        }
    }
    Some(segment)
}

/// Gives what a freed segment has before the next aligned address.
fn spare_part(pages: &mut Pages, blocks: &mut Blocks, rest: Span) {
    let span = rest.start..rest.end.min((rest.start + 1).next_multiple_of(SEGMENT));
    blocks.claim(span.clone());
    blocks.free(pages, span);
}

fn give(
    pages: &mut Pages,
    blocks: &mut Blocks,
    segment: Segment,
    format: &Format,
    heaps: &mut FxHashSet<u64>,
) {
    blocks.claim(segment.span.clone());
    if segment.unread > 0 {
        blocks.unread(segment.unread);
    }
    for part in segment.parts {
        match part {
            Part::Free(span) => blocks.free(pages, span),
            Part::Page(page, heap) => {
                if heap != 0 && segment.owner != 0 && heaps.insert(heap) {
                    let list = heap.saturating_add(format.delayed);
                    let whole =
                        (0..TRIES).any(|_| delayed(pages, blocks, list, segment.owner).is_some());
                    blocks.walked.caches_unread |= !whole;
                }
                blocks.page(pages, page);
            }
        }
    }
}

/// Notes the blocks that other threads have freed in a heap's full pages.
fn delayed(pages: &mut Pages, blocks: &mut Blocks, list: u64, owner: u64) -> Option<()> {
    let mut fresh = |address: u64| {
        pages.forget(address..address.saturating_add(8));
        pages.word(address)
    };
    fresh(list.saturating_add(8)).filter(|&thread| thread == owner)?;
    let (mut members, mut next) = (FxHashSet::default(), fresh(list)?);
    while next != 0 {
        let room = members.len() + blocks.delayed.len() < MAX_DELAYED;
        (room && members.insert(next)).then_some(())?;
        next = fresh(next)?;
    }
    blocks.delayed.extend(members);
    Some(())
}
