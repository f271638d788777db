//! Walks tcmalloc's runs in the order of its page map.

use super::{
    caches::Cached,
    find::tables,
    records::{CENTRAL, MAX_CLASSES, PageMap, Run, Tables},
};
use crate::{
    heap::{
        pages::Pages,
        reader::{Data, Extent, NotUnderstood, Reader, Sink, State, Walked},
    },
    spans::Span,
    target::Family,
};

const TRIES: usize = 8;
/// A leaf covers 2 GiB.
const MAX_LEAVES: usize = 4096;

/// A program and a library may each have a copy.
struct Tcmalloc(Vec<Tables>);

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let found = data.iter().filter_map(|data| tables(pages, data.span.clone()).transpose());
    let copies = found.collect::<Result<Vec<_>, _>>()?;
    Ok((!copies.is_empty()).then(|| Box::new(Tcmalloc(copies)) as _))
}

impl Reader for Tcmalloc {
    fn family(&self) -> Family {
        Family::Tcmalloc
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let mut walked = Walked::default();
        self.0.iter().try_for_each(|tables| walk(pages, tables, sink, &mut walked))?;
        Ok(walked)
    }
}

fn walk(
    pages: &mut Pages,
    tables: &Tables,
    sink: Sink,
    walked: &mut Walked,
) -> Result<(), NotUnderstood> {
    let swapped = || NotUnderstood("its tables are swapped out".into());
    let before = pages.word(tables.system_bytes).ok_or_else(swapped)?;
    // So that all of those bytes are in a mapping that is known.
    pages.remap();
    let cached = Cached::read(pages, tables);
    let mut walk = Walk { tables, cached: &cached.blocks, free: Vec::new(), read: Vec::new() };
    let mut page = 0;
    for leaf in leaves(pages, tables.map) {
        let mut tries = 1;
        page = leaf.start.max(page);
        while page < leaf.end {
            let end = walk.run(pages, page, tries, sink);
            // Only where one run ends is another due.
            (page, tries) = end.map_or((page + 1, 1), |end| (end, TRIES));
        }
    }
    let read: u64 = walk.read.iter().map(|span| span.end - span.start).sum();
    pages.forget(tables.system_bytes..tables.system_bytes + 8);
    let after = pages.word(tables.system_bytes).ok_or_else(swapped)?;
    let mapped: u64 = pages.mappings().iter().map(|mapping| mapping.size()).sum();
    if read > after || before > mapped || !before.is_multiple_of(1 << tables.map.shift) {
        return Err(NotUnderstood("its page map and its statistics disagree".into()));
    }
    walked.unread_bytes += before.saturating_sub(read);
    walked.caches_unread |= cached.partial;
    // A batch that has been taken still shows its first and last blocks.
    let central = tables.central..tables.central + MAX_CLASSES * CENTRAL;
    walked.records.extend((!cached.partial).then_some(central));
    walked.territory.extend(walk.read);
    Ok(())
}

/// The pages that each leaf covers.
fn leaves(pages: &mut Pages, map: PageMap) -> Vec<Span> {
    let (root, each) = (map.root_span(), map.leaf_pages());
    let (mut leaves, mut from) = (Vec::new(), root.start);
    while let Some(run) = pages.first_resident(from..root.end) {
        from = run.end;
        let slots = run.step_by(8).filter(|&slot| pages.word(slot).is_some_and(|it| it != 0));
        leaves.extend(slots.map(|slot| (slot - root.start) / 8 * each));
    }
    let is_mapped = |leaf: &Span| {
        let bytes = leaf.start << map.shift..leaf.end << map.shift;
        let next = pages.mappings().partition_point(|it| it.range.end <= bytes.start);
        pages.mappings().get(next).is_some_and(|it| it.range.start < bytes.end)
    };
    let covered = leaves.into_iter().map(|first| first..first + each);
    covered.filter(is_mapped).take(MAX_LEAVES).collect()
}

struct Walk<'a> {
    tables: &'a Tables,
    /// Those that have not been passed yet.
    cached: &'a [u64],
    /// Whether each block of the current run is on its free list.
    free: Vec<bool>,
    read: Vec<Span>,
}

impl Walk<'_> {
    /// Gives `sink` what a run has from `page` on, and returns the page after it.
    fn run(&mut self, pages: &mut Pages, page: u64, tries: usize, sink: Sink) -> Option<u64> {
        let (map, shift) = (self.tables.map, self.tables.map.shift);
        map.record(pages, page)?;
        let (run, size) = (0..tries).find_map(|nth| {
            if nth > 0 {
                map.forget(pages, page);
            }
            let run = map.run(pages, page)?;
            if nth > 0 && run.class != 0 {
                pages.forget(run.first << shift..run.end() << shift);
            }
            Some((run, self.block_size(pages, &run)?))
        })?;
        // It starts before `page` only if it was made after the walk had passed its start.
        let span = page << shift..run.end() << shift;
        let mut give = |pages: &mut Pages, address, size, state| {
            sink(pages, Extent { address, size, footprint: size, state });
        };
        let mut free_from = span.start;
        let gap = if run.is_free { State::Free } else { State::Vacant };
        for (address, &free) in (run.first << shift..).step_by(size as usize).zip(&self.free) {
            if free || address < span.start {
                continue;
            }
            if free_from < address {
                give(pages, free_from, address - free_from, gap);
            }
            free_from = address + size;
            while self.cached.first().is_some_and(|&next| next < address) {
                self.cached = &self.cached[1..];
            }
            // It may have been handed out since, and then seldom starts with a link.
            let cached = self.cached.first() == Some(&address)
                && pages.word(address).is_some_and(|link| {
                    link == 0 || link % 8 == 0 && map.record(pages, link >> shift).is_some()
                });
            give(pages, address, size, if cached { State::Cached } else { State::Used });
        }
        if free_from < span.end {
            give(pages, free_from, span.end - free_from, gap);
        }
        match self.read.last_mut().filter(|last| last.end == span.start) {
            Some(last) => last.end = span.end,
            None => self.read.push(span),
        }
        Some(run.end())
    }

    /// Also notes which blocks are free. `None` unless the run's list and its count agree.
    fn block_size(&mut self, pages: &mut Pages, run: &Run) -> Option<u64> {
        let shift = self.tables.map.shift;
        let (start, length) = (run.first << shift, run.pages << shift);
        self.free.clear();
        if run.is_free || run.class == 0 {
            self.free.push(run.is_free);
            return Some(length);
        }
        let size = self.tables.classes.get(run.class).filter(|it| it.pages == run.pages)?.size;
        self.free.resize((length / size) as usize, false);
        let mut at = run.free_list;
        for _ in 0..(length / size).checked_sub(run.taken)? {
            let offset = at.checked_sub(start).filter(|offset| offset.is_multiple_of(size))?;
            *self.free.get_mut((offset / size) as usize).filter(|free| !**free)? = true;
            at = pages.word(at)?;
        }
        (at == 0).then_some(size)
    }
}
