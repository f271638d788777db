//! Walks the extents of every copy of jemalloc, and cuts its slabs into blocks.

use super::{
    caches::{self, Cached, Heads},
    extents::{Extents, TRIES},
    record::{Contents, LARGE, LAYOUTS, Layout, Record},
    tree::Tree,
};
use crate::{
    heap::{
        pages::Pages,
        reader::{Data, Extent, NotUnderstood, Reader, Sink, State, Walked},
    },
    spans::Span,
    target::Family,
};

/// Records are read so many at a time, so that their blocks are then read in one forward run.
const BATCH: usize = 1024;
/// The threads' caches are read again once there have been so many records for each thread.
const RECORDS_PER_THREAD: usize = 16;
/// A thread can be caught between changing a slab's bits and its count. More slabs are damage.
const MAX_UNSETTLED: u64 = 32;
/// A record's second word points to its extent's first block.
const ADDRESS_END: u64 = 16;

struct Jemalloc(Vec<(Tree, Span, Heads)>);

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let mut copies = Vec::new();
    for Data { span, .. } in data {
        let trees = Tree::find(pages, span).into_iter();
        copies.extend(trees.map(|tree| (tree, span.clone(), Heads::new())));
    }
    match data.iter().find(|data| data.name.starts_with("libjemalloc")) {
        Some(Data { name, .. }) if copies.is_empty() => Err(NotUnderstood(format!(
            "{name} is loaded, but has no map of extents like that of jemalloc 5"
        ))),
        _ => Ok((!copies.is_empty()).then(|| Box::new(Jemalloc(copies)) as _)),
    }
}

impl Reader for Jemalloc {
    fn family(&self) -> Family {
        Family::Jemalloc
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let mut walked = Walked::default();
        for (tree, data, heads) in &mut self.0 {
            if heads.is_empty() {
                *heads = caches::heads(pages, tree, data);
            }
            let cached = Cached::default();
            let walk = Walk { walked: &mut walked, sink, cached, end: 0, pad: 0, unsettled: 0 };
            walk.tree(pages, *tree, data, heads).map_err(|why| NotUnderstood(why.to_owned()))?;
        }
        Ok(walked)
    }
}

struct Walk<'a> {
    walked: &'a mut Walked,
    sink: Sink<'a>,
    cached: Cached,
    /// Of the last extent.
    end: u64,
    /// What most builds add to each large extent, to have room for the block's random start.
    pad: u64,
    unsettled: u64,
}

impl Walk<'_> {
    fn tree(
        mut self,
        pages: &mut Pages,
        tree: Tree,
        data: &Span,
        heads: &Heads,
    ) -> Result<(), &'static str> {
        let mut extents =
            Extents::new(pages, tree).ok_or("jemalloc's map of extents is damaged")?;
        let variables = tree.variables(pages, data).into_iter().map(|(_, value)| value);
        extents.check_arenas(pages, variables);
        let (mut votes, mut all, mut unsound) = (LAYOUTS.map(|layout| (0, layout)), 0, 0);
        let mut caches_due = 0;
        loop {
            let batch: Vec<_> = std::iter::from_fn(|| extents.next(pages)).take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            for (count, layout) in &mut votes {
                *count += batch.iter().filter_map(|record| layout.contents(record)).count();
            }
            votes.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
            let layout = votes[0].1;
            if batch.iter().any(|record| is_padded(layout, record)) {
                self.pad = tree.page();
            }
            if all >= caches_due {
                self.cached = Cached::read(pages, heads);
                self.walked.records.append(&mut self.cached.stacks);
                self.walked.caches_unread |= !self.cached.whole;
                caches_due = all + RECORDS_PER_THREAD * self.cached.threads;
            }
            all += batch.len();
            unsound +=
                batch.into_iter().filter_map(|it| self.extent(pages, layout, it).err()).count();
        }
        self.walked.unread_bytes += extents.unread_bytes;
        let known = all > 0 && unsound <= all / 4 + 1;
        known.then_some(()).ok_or("jemalloc's records are damaged, or not those of 5.2 or 5.3")
    }

    fn extent(&mut self, pages: &mut Pages, layout: Layout, mut record: Record) -> Result<(), ()> {
        let span = record.span.start.max(self.end)..record.span.end;
        self.end = span.end;
        match self.walked.territory.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => self.walked.territory.push(span.clone()),
        }
        self.walked.records.push(record.at..record.at + ADDRESS_END);
        let unsettled = |it| matches!(it, Contents::Slab { settled: false, .. });
        let mut contents = layout.contents(&record);
        for _ in 1..TRIES {
            if contents.is_none_or(unsettled) {
                pages.forget(record.at..record.at + Record::stride(record.page));
                match Record::read(pages, record.at, record.page) {
                    Some(again) if again.span == record.span => record = again,
                    // It has been freed since, and so has become part of another.
                    Some(_) => return Ok(()),
                    None => break,
                }
                contents = layout.contents(&record);
            }
        }
        self.unsettled += u64::from(contents.is_some_and(unsettled));
        match contents.filter(|&it| !unsettled(it) || self.unsettled <= MAX_UNSETTLED) {
            Some(Contents::Free) => self.unused(pages, span, State::Free),
            Some(Contents::Slab { size, .. }) => self.slab(pages, &record, size, span.start),
            // It was made during the walk, in part of memory that has been given already.
            Some(Contents::Large { .. }) if span != record.span => {}
            Some(Contents::Large { class }) => {
                let room =
                    (record.bytes() - self.pad).max(record.page).min(span.end - record.address);
                self.block(pages, record.address, class.min(room), room);
            }
            None => {
                self.walked.unread_bytes += span.end - span.start;
                return Err(());
            }
        }
        Ok(())
    }

    fn slab(&mut self, pages: &mut Pages, record: &Record, size: u64, from: u64) {
        let first = (from - record.span.start).div_ceil(size);
        let mut free_from = record.span.start + first * size;
        for nth in (first..record.bytes() / size).filter(|&nth| !record.is_free(nth)) {
            let address = record.span.start + nth * size;
            self.unused(pages, free_from..address, State::Vacant);
            self.block(pages, address, size, size);
            free_from = address + size;
        }
        self.unused(pages, free_from..record.span.end, State::Vacant);
    }

    #[inline]
    fn block(&mut self, pages: &mut Pages, address: u64, size: u64, footprint: u64) {
        let state = if self.cached.contains(address) { State::Cached } else { State::Used };
        (self.sink)(pages, Extent { address, size, footprint, state });
    }

    #[inline]
    fn unused(&mut self, pages: &mut Pages, span: Span, state: State) {
        if !span.is_empty() {
            let (address, size) = (span.start, span.end - span.start);
            (self.sink)(pages, Extent { address, size, footprint: size, state });
        }
    }
}

fn is_padded(layout: Layout, record: &Record) -> bool {
    let longer = |class| class >= LARGE * record.page && record.bytes() > class;
    let offset = record.address != record.span.start;
    matches!(layout.contents(record), Some(Contents::Large { class }) if offset || longer(class))
}
