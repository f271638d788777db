//! Cuts untraced memory into likely blocks, so that a path can be followed through it.
//!
//! glibc's chunk headers give true bounds. Elsewhere a block is taken to start wherever an aligned
//! pointer points, and to reach to the next such place.

use super::{
    Content,
    index::Index,
    layout::{Area, Layout},
};
use crate::scan::{
    ranges::{self, PAGE, Span},
    snapshot::Snapshot,
};

/// The alignment of any block that has room for two pointers.
const ALIGNMENT: u64 = 16;

/// The pieces that a path could pass through, in no order.
pub fn cut(snapshot: &Snapshot, layout: &Layout) -> Vec<(Span, Content)> {
    let points = |span: &Span| {
        let mut readings = [&snapshot.pointers, &snapshot.late_pointers].into_iter();
        readings.any(|pointers| pointers.within(span.clone()).next().is_some())
    };
    let mut pieces = Vec::new();
    for span in layout.untraced.iter().filter(|span| span.end - span.start >= 8) {
        let first = snapshot.chunks.partition_point(|chunk| chunk.end <= span.start);
        for chunk in snapshot.chunks[first..].iter().take_while(|chunk| chunk.start < span.end) {
            // Without the size word, at which the end pointer of the array before it may point.
            let piece = span.start.max(chunk.start + 8)..span.end.min(chunk.end);
            if !piece.is_empty() && points(&piece) {
                pieces.push((piece, Content::Chunk));
            }
        }
    }

    let loose = Index::new(ranges::subtract(&layout.untraced, snapshot.chunks.iter().cloned()));
    let mut cuts = cuts(snapshot, layout, &loose).into_iter().peekable();
    for span in &loose.spans {
        let (mut start, mut pointed_to) = (span.start, false);
        while start < span.end {
            let cut = cuts.next_if(|cut| *cut < span.end);
            let piece = start..cut.unwrap_or(span.end);
            start = piece.end;
            if !piece.is_empty() && (pointed_to || points(&piece)) {
                pieces.push((piece, Content::Fragment));
            }
            pointed_to = true;
        }
    }
    pieces
}

fn cuts(snapshot: &Snapshot, layout: &Layout, loose: &Index) -> Vec<u64> {
    let (mut cuts, mut from_stacks) = (Vec::new(), Vec::new());
    for (at, value) in snapshot.all_pointers().filter(|(_, v)| v.is_multiple_of(ALIGNMENT)) {
        let Some(place) = loose.find(value) else { continue };
        match layout.area(at) {
            Some(Area::Dead) => {}
            Some(Area::Stack { .. }) => from_stacks.push((loose.spans[place].start, value)),
            _ => cuts.push(value),
        }
    }
    cuts.sort_unstable();
    // A stack often points into the middle of a large table, which must stay in one piece.
    from_stacks.retain(|&(start, value)| {
        let earlier = cuts[..cuts.partition_point(|&cut| cut <= value)].last();
        value - earlier.map_or(start, |&cut| cut.max(start)) <= PAGE
    });
    cuts.extend(from_stacks.into_iter().map(|(_, value)| value));
    cuts.sort();
    cuts.dedup();
    cuts
}
