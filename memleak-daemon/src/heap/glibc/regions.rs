//! Lists the stretches of memory that an arena's chunks lie in.

use super::{
    arena::{Arena, Malloc, fresh, header},
    chain::{Region, Step, is_mapped},
    header::{HEADER, Header},
};
use crate::{
    arch::{HUGE_PAGE, PAGE},
    heap::pages::Pages,
    spans::{self, Span},
    target::{ARENA, Backing, Mapping},
};

/// What a thread's heaps are aligned to: as a rule, and when they are of huge pages.
const HEAP_SIZES: [u64; 3] = [ARENA, 4 * HUGE_PAGE as u64, 4 << 30];
const TRIES: usize = 4;

/// An arena's regions, and how many of its bytes lie in none of them.
pub type Listed = (Vec<Region>, u64);

/// The heaps of any arena but the main one.
pub fn of_thread_arena(pages: &mut Pages, arena: Arena) -> Listed {
    let mut heaps = Vec::new();
    for _ in 0..TRIES {
        heaps.clear();
        if list_heaps(pages, arena, &mut heaps).is_some() {
            return (heaps, 0);
        }
        pages.remap();
    }
    with_shortfall(pages, arena, heaps)
}

/// Each starts with its arena, the heap before it, and its length. The first holds the arena.
fn list_heaps(pages: &mut Pages, arena: Arena, heaps: &mut Vec<Region>) -> Option<()> {
    let top = fresh(pages, arena.top())?;
    let mut sizes = HEAP_SIZES.into_iter().filter(|size| arena.start % size < PAGE);
    let most = sizes.find(|size| fresh(pages, top - top % size) == Some(arena.start))?;
    let mut start = top - top % most;
    while heaps.len() <= pages.mappings().len() {
        let length = fresh(pages, start.checked_add(16)?)?;
        let sound = start.is_multiple_of(most)
            && pages.word(start)? == arena.start
            && (PAGE..=most).contains(&length)
            && length.is_multiple_of(PAGE)
            && heaps.iter().all(|heap| heap.span.start != start);
        if !sound || !is_mapped(pages, start..start + length) {
            return None;
        }
        let holds_arena = start == arena.start - arena.start % PAGE;
        let first = if holds_arena { arena.end() } else { start + arena.start % PAGE };
        heaps.push(Region {
            span: start..start + length,
            first: first.next_multiple_of(HEADER),
            in_main_arena: false,
            length: Some((start + 16, most)),
        });
        if holds_arena {
            return Some(());
        }
        start = pages.word(start + 8)?;
    }
    None
}

/// `taken` is sorted, and known to be no part of it.
pub fn of_main_arena(pages: &mut Pages, malloc: Malloc, taken: &[Span]) -> Listed {
    let arena = malloc.main;
    let start = fresh(pages, malloc.base).filter(|start| (1..1 << 56).contains(start));
    let Some(start) = start else { return with_shortfall(pages, arena, Vec::new()) };
    for _ in 0..TRIES {
        let length = fresh(pages, arena.system_bytes()).unwrap_or(0);
        let span = start..start.saturating_add(length);
        if !arena.is_contiguous(pages) {
            break;
        } else if length > 0 && span.end.is_multiple_of(PAGE) && is_mapped(pages, span.clone()) {
            let length = Some((arena.system_bytes(), 1 << 56));
            return (vec![Region { length, ..piece(span) }], 0);
        }
    }
    let pieces = pieces(pages, arena, start, taken);
    with_shortfall(pages, arena, pieces)
}

fn piece(span: Span) -> Region {
    Region { first: span.start.next_multiple_of(HEADER), span, in_main_arena: true, length: None }
}

/// Where `sbrk` fails, the main arena goes on in mappings, of which it keeps no list.
fn pieces(pages: &mut Pages, arena: Arena, base: u64, taken: &[Span]) -> Vec<Region> {
    let mut wanted = fresh(pages, arena.system_bytes()).unwrap_or(0);
    let mut found = Vec::new();
    let mut areas = spans::subtract(&anonymous(pages), taken.iter().cloned());
    // A runtime's own heap may be vast, and is best left to the last.
    areas.sort_by_key(|area| (!area.contains(&base), area.end - area.start));
    for area in areas {
        let mut at = area.start;
        while wanted > 0
            && let Some(run) = pages.first_resident(at..area.end)
        {
            at = run.start;
            while at < run.end && wanted > 0 {
                let start = if at / PAGE == base / PAGE { base } else { at };
                let opens = |it: Header| it.before == 0 && it.word & 7 == 1;
                let mut reached = at;
                if start == base || header(pages, start).is_some_and(opens) {
                    let ends = (0..TRIES)
                        .find_map(|_| end_of(pages, arena, &piece(start..area.end), &mut reached));
                    wanted = wanted.saturating_sub(ends.map_or(0, |end| end - start));
                    found.extend(ends.map(|end| piece(start..end)));
                    reached = ends.unwrap_or(reached);
                }
                at = reached.max(at + 1).next_multiple_of(PAGE);
            }
        }
    }
    found
}

/// Where a chain is closed, by a fence or the top chunk. If it isn't, `reached` is where it broke.
fn end_of(pages: &mut Pages, arena: Arena, within: &Region, reached: &mut u64) -> Option<u64> {
    pages.forget(within.first..*reached + PAGE);
    let (top, mut at) = (fresh(pages, arena.top())?, within.first);
    loop {
        *reached = at;
        let step = if at == top { None } else { within.step(pages, at) };
        match step {
            Some(Step::Chunk(_, next)) => at = next,
            Some(Step::Fence(end)) => return (at > within.first).then_some(end),
            _ => {
                let last = header(pages, at).filter(|it| it.fits(within.span.end - at))?;
                let is_top = at == top || fresh(pages, arena.top()) == Some(at);
                return Some(at + last.size()).filter(|end| is_top && end.is_multiple_of(PAGE));
            }
        }
    }
}

fn with_shortfall(pages: &mut Pages, arena: Arena, regions: Vec<Region>) -> Listed {
    let found: u64 = regions.iter().map(|region| region.span.end - region.span.start).sum();
    let mapped = anonymous(pages).iter().map(|area| area.end - area.start).sum();
    let wanted = pages.word(arena.system_bytes()).map_or(found + PAGE, |bytes| bytes.min(mapped));
    (regions, wanted.abs_diff(found))
}

/// All that malloc could have had from the system.
pub fn anonymous(pages: &Pages) -> Vec<Span> {
    let plain = |it: &&Mapping| {
        matches!(it.backing, Backing::Anonymous | Backing::Heap) && (it.readable || it.is_guard())
    };
    spans::merge(pages.mappings().iter().filter(plain).map(|mapping| mapping.range.clone()))
}
