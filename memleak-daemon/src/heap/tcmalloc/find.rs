//! Finds tcmalloc's tables in a file's data, by their shapes.

use super::{
    caches::is_thread_cache,
    records::{
        CENTRAL, CENTRAL_CLASS, CENTRAL_RUNS, Class, MAX_CLASSES, PageMap, RUN, Run, Tables,
    },
};
use crate::{
    arch::PAGE,
    heap::{pages::Pages, reader::NotUnderstood},
    spans::Span,
};

/// The central lists are longer than this, so one page in so many bytes can't miss them.
const STRIDE: u64 = 64 << 10;
/// The other tables are in the same source file, and nearly always this near.
const NEAR: u64 = 4 << 20;
/// Between the page map and the lists of free runs: a function's address, and two `std::set`s.
const AFTER_MAP: u64 = 8 + 2 * 48;
const MAX_ROOTS: usize = 64;

pub fn tables(pages: &mut Pages, data: Span) -> Result<Option<Tables>, NotUnderstood> {
    let Some(central) = central(pages, &data) else { return Ok(None) };
    let near = data.start.max(central.saturating_sub(NEAR))..data.end.min(central + NEAR);
    let found = [near, data].into_iter().find_map(|span| around(pages, central, span));
    let why = "its tables are damaged, or not laid out as in gperftools 2.8 to 2.18";
    found.map(Some).ok_or_else(|| NotUnderstood(why.into()))
}

fn around(pages: &mut Pages, central: u64, span: Span) -> Option<Tables> {
    let classes = search(pages, span.clone(), |pages, at, word| {
        // The sizes follow an odd number of 32-bit words, and begin with 0, 8 and 16.
        (word == 16 << 32 | 8).then(|| classes(pages, at.checked_sub(4)?))?
    })?;
    let lists = (1..classes.len() as u64).map(|class| central + class * CENTRAL);
    if !(1..).zip(lists.clone()).all(|(class, list)| class_of(pages, list) == Some(class)) {
        return None;
    }
    let heads: Vec<_> = lists.flat_map(|list| CENTRAL_RUNS.map(|at| list + at)).collect();
    let (map, system_bytes) = search(pages, span.clone(), |pages, at, word| {
        // The first list's head has a link here.
        let lists = at.checked_sub(16).filter(|_| word > PAGE)?;
        page_heap(pages, lists, &heads)
    })?;
    let mut threads = Vec::new();
    search(pages, span, |pages, at, word| {
        let likely = word > PAGE && word.is_multiple_of(8) && !map.root_span().contains(&at);
        if likely && map.record(pages, word >> map.shift).is_none() {
            threads.extend(is_thread_cache(pages, &classes, word).then_some(at));
        }
        (threads.len() >= MAX_ROOTS).then_some(())
    });
    Some(Tables { classes, central, map, system_bytes, threads })
}

/// Offers each resident word of `span` that isn't zero, with its address, until one is taken.
fn search<T>(
    pages: &mut Pages,
    span: Span,
    mut offer: impl FnMut(&mut Pages, u64, u64) -> Option<T>,
) -> Option<T> {
    let mut from = span.start.next_multiple_of(8);
    while let Some(run) = pages.first_resident(from..span.end) {
        from = run.end;
        for at in run.step_by(8) {
            let word = pages.word(at).filter(|&word| word != 0);
            if let Some(found) = word.and_then(|word| offer(pages, at, word)) {
                return Some(found);
            }
        }
    }
    None
}

/// The address of the first of the central lists, each of which holds its own number.
fn central(pages: &mut Pages, data: &Span) -> Option<u64> {
    if data.end - data.start < MAX_CLASSES * CENTRAL {
        return None;
    }
    let mut probes = (data.start.next_multiple_of(PAGE)..data.end).step_by(STRIDE as usize);
    probes.find_map(|page| {
        pages.word(page)?;
        (page..page + CENTRAL).step_by(8).find_map(|list| {
            let first = list.checked_sub(class_of(pages, list)? * CENTRAL)?;
            (1..32).all(|nth| class_of(pages, first + nth * CENTRAL) == Some(nth)).then_some(first)
        })
    })
}

fn class_of(pages: &mut Pages, list: u64) -> Option<u64> {
    let class = pages.word(list + CENTRAL_CLASS).filter(|&class| class < MAX_CLASSES)?;
    CENTRAL_RUNS.into_iter().all(|at| is_head(pages, list + at)).then_some(class)
}

/// The head of a list of runs has no pages, and two links.
fn is_head(pages: &mut Pages, at: u64) -> bool {
    let link = |word: Option<u64>| word.is_some_and(|it| it > PAGE && it.is_multiple_of(8));
    pages.array(at) == Some([0; 16]) && link(pages.word(at + 16)) && link(pages.word(at + 24))
}

/// Three arrays: the batches, the sizes, which start at `sizes`, and the lengths of the runs.
fn classes(pages: &mut Pages, sizes: u64) -> Option<Vec<Class>> {
    let batches = sizes.checked_sub(MAX_CLASSES * 4)?;
    let lengths = (sizes + MAX_CLASSES * 4).next_multiple_of(8);
    let mut classes = vec![Class::default()];
    for nth in 1..MAX_CLASSES {
        let mut int = |array: u64| pages.array(array + nth * 4).map(u32::from_le_bytes);
        let (size, batch) = (u64::from(int(sizes)?), u64::from(int(batches)?));
        let class = Class { size, batch, pages: pages.word(lengths + nth * 8)? };
        if size == 0 {
            break;
        }
        let sound = size > classes.last()?.size && size.is_multiple_of(8) && size <= 1 << 20;
        if !sound || batch == 0 || !(1..=256).contains(&class.pages) {
            return None;
        }
        classes.push(class);
    }
    (classes.len() >= 32).then_some(classes)
}

/// If the lists of free runs start at `lists`: the page map, and the address of the statistics.
fn page_heap(pages: &mut Pages, lists: u64, central_heads: &[u64]) -> Option<(PageMap, u64)> {
    // There are two for each length up to a megabyte, which tells the size of a page.
    let count = (0..1024).take_while(|nth| is_head(pages, lists + nth * RUN)).count() as u64;
    if !count.is_power_of_two() || !(8..=512).contains(&count) {
        return None;
    }
    let map = PageMap::ending_at(lists.checked_sub(AFTER_MAP)?, 21 - count.ilog2())?;
    // The map must lead back to runs that were found without it.
    let own_heads = (0..count).map(|nth| lists + nth * RUN);
    let agrees = central_heads.iter().copied().chain(own_heads).any(|head| {
        let record = pages.word(head + 16).filter(|&record| record != head);
        let run = record.and_then(|record| Run::read(pages, record));
        run.is_some_and(|run| map.record(pages, run.first) == record)
    });
    agrees.then_some((map, lists + count * RUN))
}
