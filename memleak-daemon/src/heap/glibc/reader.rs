//! Walks every arena of every copy of malloc, and then the mapped chunks.

use super::{
    arena::Malloc,
    caches::{Caches, Learnt},
    mapped::Mapped,
    regions,
};
use crate::{
    heap::{
        pages::Pages,
        reader::{Data, NotUnderstood, Reader, Sink, Walked},
    },
    spans::{self, Span},
    target::Family,
};

struct Glibc {
    copies: Vec<(Malloc, Learnt)>,
    mapped: Mapped,
}

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let files = pages.mappings().iter().filter(|mapping| mapping.writable && mapping.is_file());
    let files = spans::merge(files.map(|mapping| mapping.range.clone()));
    let mut copies = Vec::new();
    for initialized in data.iter().flat_map(|data| spans::clip(&files, data.span.clone())) {
        let malloc = Malloc::find(pages, initialized)?.filter(|malloc| malloc.is_used(pages));
        copies.extend(malloc.map(|it| (it, Learnt::default())));
    }
    Ok((!copies.is_empty()).then(|| Box::new(Glibc { copies, mapped: Mapped::default() }) as _))
}

impl Reader for Glibc {
    fn family(&self) -> Family {
        Family::Glibc
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let (mut walked, mut taken) = (Walked::default(), Vec::new());
        for (malloc, learnt) in &mut self.copies {
            walk_arenas(pages, *malloc, learnt, &mut taken, sink, &mut walked)?;
        }
        let copies: Vec<_> = self.copies.iter().map(|copy| copy.0).collect();
        self.mapped.walk(pages, &copies, &taken, sink, &mut walked);
        Ok(walked)
    }
}

/// Adds the arenas' memory to `taken`, which is sorted.
fn walk_arenas(
    pages: &mut Pages,
    malloc: Malloc,
    learnt: &mut Learnt,
    taken: &mut Vec<Span>,
    sink: Sink,
    walked: &mut Walked,
) -> Result<(), NotUnderstood> {
    let broken = || NotUnderstood("its list of arenas is damaged, or partly swapped out".into());
    let others = malloc.main.others(pages).ok_or_else(broken)?;
    let mut arenas: Vec<_> =
        others.into_iter().map(|arena| (arena, regions::of_thread_arena(pages, arena))).collect();
    let spans_of = |arenas: &[(_, regions::Listed)]| -> Vec<Span> {
        arenas.iter().flat_map(|(_, listed)| &listed.0).map(|it| it.span.clone()).collect()
    };
    let elsewhere = spans::merge(spans_of(&arenas).into_iter().chain(taken.clone()));
    arenas.push((malloc.main, regions::of_main_arena(pages, malloc, &elsewhere)));

    let mut all = [spans_of(&arenas), taken.clone()].concat();
    all.sort_by_key(|span| span.start);
    if all.windows(2).any(|pair| pair[0].end > pair[1].start) {
        return Err(NotUnderstood("its arenas claim the same memory".into()));
    }
    let heap = spans::merge(spans_of(&arenas));
    let mut caches = Caches::new(pages, learnt, &heap);
    // The first threads have the oldest arenas, and their caches at the start of them.
    for (arena, (regions, unread)) in arenas.into_iter().rev() {
        walked.unread_bytes += unread;
        caches.read_fast_bins(pages, arena);
        for region in regions.into_iter().rev() {
            region.walk(pages, &mut |pages, extent| caches.sift(pages, extent, sink), walked);
        }
    }
    walked.records.push(malloc.main.start..malloc.main.end());
    walked.records.push(malloc.base..malloc.base + 8);
    walked.caches_unread |= caches.finish(pages, sink);
    *taken = spans::merge(all.into_iter().chain(walked.territory.clone()));
    Ok(())
}
