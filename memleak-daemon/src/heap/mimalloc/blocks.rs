//! Cuts pages into blocks. A block is used unless it is on one of its page's lists.

use std::collections::BTreeSet;

use super::page::{Counts, Page, RECORD_BYTES, Record, TRIES};
use crate::{
    arch::PAGE,
    heap::{
        pages::Pages,
        reader::{Extent, NotUnderstood, Sink, State, Walked},
    },
    spans::Span,
};

/// A thread can be caught between changing a list and its count. More such pages are damage.
const MAX_UNSETTLED: u64 = 32;

/// After a page that changed, so many are read afresh from the start. Otherwise full pages would be
/// counted as of an earlier moment than the rest, which overstates a busy heap.
const WARY_PAGES: u32 = 64;

pub struct Blocks<'a> {
    sink: Sink<'a>,
    pub walked: Walked,
    /// Blocks that other threads have freed, and that are on a list of their heap's instead.
    pub delayed: BTreeSet<u64>,
    /// Of the page at hand.
    states: Vec<State>,
    unsettled: u64,
    wary: u32,
    /// How many pages were read, and how many stretches could not be.
    sound: u64,
    unsound: u64,
}

/// How long each of a page's lists was, up to where it ended or broke off, and whether all ended.
#[derive(Clone, Copy, PartialEq)]
struct Lengths([u64; 3], bool);

impl<'a> Blocks<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        let (walked, delayed, states, unsettled, wary, sound, unsound) = Default::default();
        Self { sink, walked, delayed, states, unsettled, wary, sound, unsound }
    }

    pub fn claim(&mut self, span: Span) {
        match self.walked.territory.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => self.walked.territory.push(span),
        }
    }

    #[inline]
    pub fn free(&mut self, pages: &mut Pages, span: Span) {
        self.unused(pages, span, State::Free);
    }

    #[inline]
    fn unused(&mut self, pages: &mut Pages, span: Span, state: State) {
        if !span.is_empty() {
            let (address, size) = (span.start, span.end - span.start);
            (self.sink)(pages, Extent { address, size, footprint: size, state });
        }
    }

    pub fn unread(&mut self, bytes: u64) {
        self.walked.unread_bytes += bytes;
        self.unsound += 1;
    }

    pub fn finish(self) -> Result<Walked, NotUnderstood> {
        let why = "mimalloc's records are damaged, or not those of a release build of 2.0.9 to 3.6";
        let known = self.unsound <= self.sound / 4 + 2 && (self.sound > 0 || self.unsound == 0);
        known.then_some(self.walked).ok_or_else(|| NotUnderstood(why.to_owned()))
    }

    /// Takes a sound page. Its lists must account for its counts, unless it is seen to change.
    pub fn page(&mut self, pages: &mut Pages, mut page: Page) {
        let (mut last, mut changing) = (None, false);
        self.wary = self.wary.saturating_sub(1);
        for nth in 0..TRIES {
            if nth > 0 || self.wary > 0 {
                pages.renew(page.at..page.at + RECORD_BYTES);
                pages.forget(page.area.clone());
                let record = Record::read(pages, page.at, page.fields);
                let now = record.map(|record| record.counts(page.fields));
                let same = |now: &Counts| {
                    (now.size, now.reserved) == (page.counts.size, page.counts.reserved)
                };
                // Otherwise it has been freed since.
                let Some(now) = now.filter(same).filter(Counts::is_ordered) else {
                    return self.free(pages, page.area);
                };
                if std::mem::replace(&mut page.counts, now) != now {
                    self.wary = WARY_PAGES;
                }
            }
            let lengths = self.follow(pages, &page);
            if shortfall(&page.counts, lengths) == Some(0) {
                return self.give(pages, &page);
            }
            let seen = (page.counts, lengths);
            changing |= last.replace(seen).is_some_and(|last| last != seen);
        }
        let near = last.and_then(|(counts, lengths)| shortfall(&counts, lengths)) == Some(1);
        self.unsettled += u64::from(!changing);
        if changing || near && self.unsettled <= MAX_UNSETTLED {
            self.settle(pages, &page);
            self.give(pages, &page);
        } else {
            self.unread(page.area.end - page.area.start);
        }
    }

    /// Marks the blocks that are on the page's lists.
    fn follow(&mut self, pages: &mut Pages, page: &Page) -> Lengths {
        let Counts { size, capacity, used, lists, .. } = page.counts;
        self.states.clear();
        self.states.resize(capacity as usize, State::Used);
        // Lists jump about. Read forward, the same bytes come in a few calls and from one moment.
        if size <= PAGE && capacity - used > 4 {
            let blocks = page.area.start..page.area.start + capacity * size;
            blocks.step_by(PAGE as usize).for_each(|address| _ = pages.rest_of_page(address));
        }
        let mut lengths = Lengths([0; 3], true);
        for (nth, state) in [State::Free, State::Free, State::Cached].into_iter().enumerate() {
            let mut next = Some(lists[nth]);
            while let Some(block) = next
                && let Some(index) = index(page, block).filter(|&it| self.states[it] == State::Used)
            {
                self.states[index] = state;
                lengths.0[nth] += 1;
                next = pages.word(block);
            }
            lengths.1 &= next == Some(0);
        }
        lengths
    }

    /// For a page whose lists change faster than they can be read. Its count says how many blocks
    /// are free, and those that look like members of a list are taken to be the ones.
    fn settle(&mut self, pages: &mut Pages, page: &Page) {
        let Counts { size, capacity, used, .. } = page.counts;
        let found = self.states.iter().filter(|&&state| state == State::Free).count();
        let mut missing = ((capacity - used) as usize).saturating_sub(found);
        for any in [false, true] {
            for (address, state) in (page.area.start..).step_by(size as usize).zip(&mut self.states)
            {
                let mut linked = || pages.word(address).is_some_and(|it| index(page, it).is_some());
                if missing > 0 && *state == State::Used && (any || linked()) {
                    (*state, missing) = (State::Free, missing - 1);
                }
            }
        }
    }

    fn give(&mut self, pages: &mut Pages, page: &Page) {
        self.sound += 1;
        for index in self.delayed.range(page.area.clone()).filter_map(|&block| index(page, block)) {
            if self.states[index] == State::Used {
                self.states[index] = State::Cached;
            }
        }
        let (size, mut free_from) = (page.counts.size, page.area.start);
        let gap = if self.states.contains(&State::Used) { State::Vacant } else { State::Free };
        for nth in 0..self.states.len() {
            let (address, state) = (page.area.start + nth as u64 * size, self.states[nth]);
            if state != State::Free {
                self.unused(pages, free_from..address, gap);
                (self.sink)(pages, Extent { address, size, footprint: size, state });
                free_from = address + size;
            }
        }
        self.unused(pages, free_from..page.area.end, gap);
    }
}

/// By how many blocks the lists and the counts disagree. `None` if a list broke off.
fn shortfall(counts: &Counts, Lengths([free, local, remote], ended): Lengths) -> Option<u64> {
    (ended && remote <= counts.used).then(|| (free + local + counts.used).abs_diff(counts.capacity))
}

#[inline]
fn index(page: &Page, block: u64) -> Option<usize> {
    let (offset, size) = (block.checked_sub(page.area.start)?, page.counts.size);
    (offset.is_multiple_of(size) && offset / size < page.counts.capacity)
        .then(|| (offset / size) as usize)
}
