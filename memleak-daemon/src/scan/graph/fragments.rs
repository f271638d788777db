//! Cuts untraced memory into likely blocks, so that a path can be followed through it.
//!
//! glibc's chunk headers give true bounds. Elsewhere a block is taken to start wherever an aligned
//! pointer points, and to reach to the next such place.

use super::{
    index::Index,
    kinds::{Area, Content},
    layout::Layout,
};
use crate::{
    arch::PAGE,
    scan::snapshot::Snapshot,
    spans::{self, Span},
};

/// The alignment of any block that has room for two pointers.
const ALIGNMENT: u64 = 16;

/// The pieces that a path could pass through, in no order.
pub fn cut(snapshot: &Snapshot, layout: &Layout) -> Vec<(Span, Content)> {
    let sources = sources(snapshot, &layout.untraced);
    let (mut pieces, mut chunks, mut left) = (Vec::new(), &snapshot.chunks[..], &sources[..]);
    for span in &layout.untraced {
        skip(&mut chunks, |chunk| chunk.end <= span.start);
        for chunk in chunks.iter().take_while(|chunk| chunk.start < span.end) {
            // Without the size word, at which the end pointer of the array before it may point.
            let piece = span.start.max(chunk.start + 8)..span.end.min(chunk.end);
            if points(&mut left, &piece) {
                pieces.push((piece, Content::Chunk));
            }
        }
    }

    let mut loose = spans::subtract(&layout.untraced, snapshot.chunks.iter().cloned());
    left = &sources;
    loose.retain(|span| {
        span.start.next_multiple_of(ALIGNMENT) < span.end || points(&mut left, span)
    });
    left = &sources;
    let loose = Index::new(loose);
    let mut cuts = cuts(snapshot, layout, &loose).into_iter().peekable();
    for span in &loose.spans {
        let (mut start, mut pointed_to) = (span.start, false);
        while start < span.end {
            let cut = cuts.next_if(|cut| *cut < span.end);
            let piece = start..cut.unwrap_or(span.end);
            start = piece.end;
            if !piece.is_empty() && (pointed_to || points(&mut left, &piece)) {
                pieces.push((piece, Content::Fragment));
            }
            pointed_to = true;
        }
    }
    pieces
}

fn skip<T>(items: &mut &[T], passed: impl Fn(&T) -> bool) {
    *items = &items[items.iter().take_while(|item| passed(item)).count()..];
}

/// Whether any of the sorted `sources` is in `span`. Those before it are dropped.
fn points(sources: &mut &[u64], span: &Span) -> bool {
    skip(sources, |&at| at < span.start);
    sources.first().is_some_and(|&at| at < span.end)
}

/// The addresses of the pointers in untraced memory, sorted.
fn sources(snapshot: &Snapshot, untraced: &[Span]) -> Vec<u64> {
    let mut sources = Vec::new();
    for pointers in [&snapshot.pointers, &snapshot.late_pointers] {
        let mut spans = untraced;
        sources.extend(pointers.iter().map(|(at, _)| at).filter(|&at| {
            skip(&mut spans, |span| span.end <= at);
            spans.first().is_some_and(|span| span.start <= at)
        }));
    }
    sources.sort();
    sources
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
