//! Finds the chunks that have mappings of their own. malloc counts them, and keeps no list.

use std::collections::BTreeMap;

use super::{
    arena::{Malloc, header},
    header::HEADER,
    regions::anonymous,
};
use crate::{
    arch::PAGE,
    heap::{
        pages::Pages,
        reader::{Extent, Sink, State, Walked},
    },
    spans::{self, Span},
};

const TRIES: usize = 3;

/// By where their mappings start.
type Found = BTreeMap<u64, Extent>;

#[derive(Default)]
pub struct Mapped {
    /// Where they were last time.
    starts: Vec<u64>,
}

impl Mapped {
    /// `taken` is sorted, and belongs to the arenas.
    pub fn walk(
        &mut self,
        pages: &mut Pages,
        copies: &[Malloc],
        taken: &[Span],
        sink: Sink,
        walked: &mut Walked,
    ) {
        let (mut found, mut missed, mut swept) = (Found::new(), 0, false);
        for nth in 0..TRIES {
            let before = counted(pages, copies);
            if before == (0, 0) {
                (found, missed) = (Found::new(), 0);
                break;
            }
            pages.remap();
            let areas = spans::subtract(&anonymous(pages), taken.iter().cloned());
            found = self.in_likely_places(pages, &areas);
            let after = counted(pages, copies);
            let (count, bytes) = (before.0.min(after.0), before.1.min(after.1));
            if !swept && (before == after || nth == TRIES - 1) && (found.len() as u64) < count {
                swept = true;
                sweep(pages, &areas, count, &mut found);
            }
            self.starts = found.keys().copied().collect();
            let total: u64 = found.values().map(|extent| extent.footprint).sum();
            // 2.43's count of bytes gains a little with each `realloc`, so it can't say alone.
            let short = if (found.len() as u64) < count { bytes.saturating_sub(total) } else { 0 };
            let room = areas.iter().map(|area| area.end - area.start).sum();
            missed = short.min(room) + total.saturating_sub(before.1.max(after.1));
            if missed == 0 {
                break;
            }
        }
        walked.unread_bytes += missed;
        for (start, extent) in found {
            walked.territory.push(start..start + extent.footprint);
            sink(pages, extent);
        }
    }

    /// The kernel joins neighbouring mappings, so most are at the start of one, or after another.
    fn in_likely_places(&self, pages: &mut Pages, areas: &[Span]) -> Found {
        let mut starts: Vec<_> = pages.mappings().iter().map(|it| it.range.start).collect();
        starts.extend(self.starts.iter().copied().chain(areas.iter().map(|area| area.start)));
        starts.sort_unstable();
        starts.dedup();
        let (mut found, mut at) = (Found::new(), 0);
        for start in starts {
            let Some(area) = spans::find(areas, start, |area| area).filter(|_| start >= at) else {
                continue;
            };
            at = start;
            while let Some(extent) = chunk(pages, at..area.end) {
                found.insert(at, extent);
                at += extent.footprint;
            }
        }
        found
    }
}

fn counted(pages: &mut Pages, copies: &[Malloc]) -> (u64, u64) {
    let each = copies.iter().filter_map(|malloc| malloc.mapped(pages));
    each.fold((0, 0), |sum, (count, bytes)| (sum.0 + count, sum.1.saturating_add(bytes)))
}

/// Looks at the start of every other resident page, until there are `count`.
fn sweep(pages: &mut Pages, areas: &[Span], count: u64, found: &mut Found) {
    let known = found.iter().map(|(&start, extent)| start..start + extent.footprint);
    let mut gaps = spans::subtract(areas, known);
    // A runtime's own heap may be vast, and is best left to the last.
    gaps.sort_by_key(|gap| gap.end - gap.start);
    for gap in gaps {
        let mut at = gap.start.next_multiple_of(PAGE);
        while let Some(run) = pages.first_resident(at..gap.end) {
            at = run.start;
            while at < run.end {
                if found.len() as u64 >= count {
                    return;
                }
                let extent = chunk(pages, at..gap.end);
                found.extend(extent.map(|extent| (at, extent)));
                at += extent.map_or(PAGE, |extent| extent.footprint);
            }
        }
    }
}

/// The chunk whose mapping starts where `room` does.
fn chunk(pages: &mut Pages, room: Span) -> Option<Extent> {
    let (start, room) = (room.start, room.end - room.start);
    let at = |pages: &mut Pages, offset: u64| {
        let (footprint, size) = header(pages, start + offset)?.mapping(offset)?;
        Some(Extent { address: start + offset + HEADER, size, footprint, state: State::Used })
    };
    let plain = at(pages, 0).filter(|_| start.is_multiple_of(PAGE))?;
    // `memalign` leaves that header behind, and writes another before the aligned block.
    let aligned = (5..48).map(|bits| (start + HEADER).next_multiple_of(1 << bits) - start);
    // `realloc` may since have moved it out of alignment. The pages before it are still untouched.
    let end = start + plain.footprint.min(room);
    let touched = pages.first_resident(start + PAGE..end).map(|run| run.start + PAGE - start);
    let mut blocks =
        aligned.take_while(|&offset| offset < end - start).chain([PAGE]).chain(touched);
    let inner = blocks.find_map(|block| at(pages, block - HEADER));
    Some(inner.unwrap_or(plain)).filter(|extent| extent.footprint <= room)
}
