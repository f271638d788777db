//! Follows the chunks of one stretch of an arena, each of which leads to the next by its size.

use std::collections::VecDeque;

use super::{
    arena::{fresh, header},
    header::{HEADER, SMALLEST},
};
use crate::{
    arch::PAGE,
    heap::{
        pages::Pages,
        reader::{Extent, Sink, State, Walked},
    },
    spans::Span,
};

/// A chunk is given out once this many after it agree with it.
const LAG: usize = 4;
/// A chain this long is no accident.
const CONVINCING: usize = 16;
const TRIES: u32 = 4;
/// A stretch is read again at most 64 times, and once more for each so many bytes.
const BYTES_PER_RETRY: u64 = 32 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// With the records that come before the first chunk.
    pub span: Span,
    pub first: u64,
    pub in_main_arena: bool,
    /// The address of the word that holds its length, if that can change, and the most it can be.
    pub length: Option<(u64, u64)>,
}

pub enum Step {
    /// With the address of the next.
    Chunk(Extent, u64),
    /// The free chunk that reaches the end.
    Top(Extent),
    /// Stubs that close the chain, which end at this address.
    Fence(u64),
}

impl Region {
    /// `None` unless the chunk and the next header agree.
    #[inline]
    pub fn step(&self, pages: &mut Pages, at: u64) -> Option<Step> {
        let (this, room) = (header(pages, at)?, self.span.end.checked_sub(at)?);
        let footprint = this.size();
        let extent = |size, state| Extent { address: at + HEADER, size, footprint, state };
        if !this.fits(room) {
            let closed = footprint == HEADER && room >= SMALLEST;
            let closed = closed && [1, HEADER | 1].contains(&header(pages, at + HEADER)?.word);
            let end = (at + SMALLEST).next_multiple_of(PAGE);
            return (closed && end - at <= 3 * HEADER).then_some(Step::Fence(end));
        }
        if footprint == room {
            return this.follows_used().then(|| Step::Top(extent(footprint - HEADER, State::Free)));
        }
        let next = header(pages, at + footprint)?;
        if next.word == 1 && footprint == SMALLEST && room == SMALLEST + HEADER {
            return Some(Step::Fence(self.span.end));
        }
        let (state, agreed) = match next.follows_used() {
            true => (State::Used, this.in_thread_arena() != self.in_main_arena),
            false => (State::Free, next.before == footprint && this.follows_used()),
        };
        agreed.then(|| Step::Chunk(extent(footprint - 8, state), at + footprint))
    }

    /// Gives `sink` the chunks, and adds what was read and what wasn't to `walked`.
    pub fn walk(mut self, pages: &mut Pages, sink: Sink, walked: &mut Walked) {
        let mut waiting: VecDeque<Extent> = VecDeque::with_capacity(LAG + 1);
        let (mut at, mut start) = (self.first, self.span.start);
        let mut retries = 64 + (self.span.end - start) / BYTES_PER_RETRY;
        // The furthest place where the chain has broken, and how often since.
        let (mut broken, mut tries) = (0, 0);
        while at < self.span.end {
            let (end, fenced) = match self.step(pages, at) {
                Some(Step::Chunk(extent, next)) => {
                    waiting.push_back(extent);
                    if waiting.len() > LAG {
                        waiting.pop_front().into_iter().for_each(|extent| sink(pages, extent));
                    }
                    at = next;
                    continue;
                }
                Some(Step::Top(extent)) => {
                    waiting.push_back(extent);
                    (self.span.end, true)
                }
                Some(Step::Fence(end)) => (end.min(self.span.end), true),
                None => {
                    (broken, tries) = if at > broken { (at, 1) } else { (broken, tries + 1) };
                    if tries <= TRIES && retries > 0 {
                        retries -= 1;
                        let from = waiting.front().map_or(at, |extent| extent.address - HEADER);
                        waiting.clear();
                        self.refresh(pages, from, at);
                        at = from;
                        continue;
                    }
                    (at, false)
                }
            };
            waiting.drain(..).for_each(|extent| sink(pages, extent));
            walked.territory.push(start..end);
            // What follows a fence was taken with `sbrk` by something else.
            at = self.search(pages, if fenced { end } else { end + HEADER });
            let lost = !fenced || at == self.span.end;
            walked.unread_bytes += if lost { at - end } else { 0 };
            start = at;
        }
        // It shrank to below where the walk had got.
        walked.territory.extend(Some(start..at).filter(|rest| !rest.is_empty()));
    }

    /// Makes the next reads from `from` see what is there now, and where the region now ends.
    fn refresh(&mut self, pages: &mut Pages, from: u64, broken: u64) {
        let size = header(pages, broken).map_or(0, |header| header.size());
        let next = broken.saturating_add(size).min(self.span.end);
        pages.forget(from..next + 64 * PAGE);
        let Some((word, most)) = self.length else { return };
        let Some(length) = fresh(pages, word).filter(|length| *length <= most) else { return };
        let end = self.span.start + length;
        if end != self.span.end
            && end.is_multiple_of(PAGE)
            && is_mapped(pages, self.span.start..end)
        {
            self.span.end = end;
        }
    }

    /// The first place from `at` where a chain starts, or else the end.
    fn search(&self, pages: &mut Pages, mut at: u64) -> u64 {
        while let Some(run) = pages.first_resident(at..self.span.end) {
            let mut places = run.clone().step_by(HEADER as usize);
            if let Some(found) = places.find(|&at| self.convinces(pages, at)) {
                return found;
            }
            at = run.end;
        }
        self.span.end
    }

    fn convinces(&self, pages: &mut Pages, mut at: u64) -> bool {
        for nth in 0..CONVINCING {
            match self.step(pages, at) {
                Some(Step::Chunk(_, next)) => at = next,
                Some(Step::Top(_)) => return true,
                Some(Step::Fence(_)) => return nth > 0,
                None => return false,
            }
        }
        true
    }
}

/// Whether all of `span` is mapped, and its end for use, by the latest mappings if need be.
pub fn is_mapped(pages: &mut Pages, span: Span) -> bool {
    let covered = |pages: &Pages| {
        let mut at = span.start;
        while let Some(mapping) = pages.mapping(at) {
            at = mapping.range.end;
            if at >= span.end {
                return mapping.accessible();
            }
        }
        false
    };
    covered(pages) || {
        pages.remap();
        covered(pages)
    }
}
