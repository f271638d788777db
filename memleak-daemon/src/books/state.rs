//! The books, and what each entry does to them.

use std::time::Duration;

use memleak_common::sample_weight;

use super::{
    accounts::{Accounts, Posting},
    entry::{Call, Entry},
};
use crate::{
    aim::{Hunt, Kin, Marks, Source},
    ledger::{Block, Blocks, Observer, Piece, Ranges, Totals},
    model::Nanos,
    target::Family,
    trend::{History, IntervalOp, ResidentLog, longest_shutdown, seconds},
    window::{self, Survivors},
};

/// Only `--exact` can reach the first of these.
const MAX_BLOCKS: usize = 32 << 20;
const MAX_PIECES: usize = 1 << 20;

pub struct Books {
    pub(super) blocks: Blocks,
    pub(super) ranges: Ranges,
    pub(super) accounts: Accounts,
    pub(super) survivors: Survivors,
    pub(super) marks: Marks,
    /// The recent tick at which the most marks had lasted, and their evidence.
    pub(super) best_hunt: Option<(Nanos, Hunt)>,
    pub(super) kin: Kin,
    pub(super) resident: ResidentLog,
    /// Until when the current window also stands for the gap before it, and with what weight.
    opening: (Nanos, f64),
    /// The time of the latest allocation, which frees go by, as they have none.
    latest: Nanos,
    overflow: u64,
    closed: bool,
    /// Seeded, so that a replay thins the same blocks.
    random: fastrand::Rng,
}

impl Books {
    /// `interval` is the usual time between ticks.
    pub fn new(interval: Duration) -> Self {
        let (totals, history) = (Totals::default(), History::new(interval));
        Self {
            blocks: Blocks::default(),
            ranges: Ranges::default(),
            accounts: Accounts { totals, history, family: Family::Custom },
            survivors: Survivors::default(),
            marks: Marks::default(),
            best_hunt: None,
            kin: Kin::default(),
            resident: ResidentLog::default(),
            opening: (0, 1.0),
            latest: 0,
            overflow: 0,
            closed: false,
            random: fastrand::Rng::with_seed(1),
        }
    }

    pub fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    pub fn totals(&self) -> &Totals {
        &self.accounts.totals
    }

    /// Entries that were dropped because the ledger was full.
    pub fn overflow(&self) -> u64 {
        self.overflow
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// From when each block stands only for itself.
    pub fn unweighted_since(&self) -> Nanos {
        self.opening.0
    }

    /// The blocks whose fingerprints are to be read, for an [`Entry::Printed`].
    pub fn due(&self, now: Nanos, ends_window: bool) -> Vec<(u64, Block)> {
        self.survivors.due(&self.blocks, now, ends_window)
    }

    /// `released` hears of each heap block that has been entered, once, when it leaves the ledger.
    pub fn apply(&mut self, entry: &Entry, released: impl FnMut(u64)) {
        let Self { blocks, ranges, survivors, marks, .. } = self;
        let posting = &mut Posting(&mut self.accounts, released);
        let weight = |at| if at < self.opening.0 { self.opening.1 } else { 1.0 };
        match *entry {
            Entry::Allocated(Call { address, .. }, _) | Entry::ResizeFailed { address, .. }
                if self.closed =>
            {
                posting.released(address);
            }
            _ if self.closed => {}
            Entry::Allocated(call @ Call { address, size, at, .. }, interval) => {
                let full = blocks.count() >= MAX_BLOCKS;
                (self.latest, self.overflow) = (at, self.overflow + u64::from(full));
                let Some(site) = call.site.filter(|_| !full) else {
                    return posting.released(address);
                };
                let stands_for = sample_weight(size, interval) * weight(at);
                let block = Block { size, born: at, site, weight: stands_for as f32 };
                let replaced = blocks.allocate(address, block, posting);
                blocks.end_resize(call.tid);
                marks.make(address, site, at, size, Source::Entry);
                survivors.saw_allocation(address, replaced, at, weight(at));
                posting.0.totals.site(site).describe(size, stands_for, call.tid, &call.thread_name);
            }
            Entry::Freed(address) => {
                marks.end(address, self.latest);
                survivors.saw_free(
                    address,
                    blocks.free(address, posting),
                    self.latest,
                    weight(self.latest),
                );
            }
            Entry::Resizing { tid, address, may_fail } => {
                let block = blocks.resize(tid, address, posting);
                marks.end(address, self.latest);
                if !may_fail {
                    blocks.end_resize(tid);
                }
                survivors.saw_free(address, block, self.latest, weight(self.latest));
            }
            Entry::ResizeFailed { tid, address } => blocks.restore(tid, address, posting),
            Entry::Mapped(call, usable) => self.overflow += map(ranges, call, usable, posting),
            Entry::Moved(call) => {
                let usable = ranges.end_move(call.tid);
                self.overflow += map(ranges, call, usable, posting);
            }
            Entry::Unmapped(ref pages) => _ = ranges.unmap(pages.clone(), posting),
            Entry::Moving { tid, ref pages } => ranges.begin_move(tid, pages.clone(), posting),
            Entry::MoveFailed { tid } => ranges.restore(tid, posting),
            Entry::Protected { .. } if ranges.count() >= MAX_PIECES => self.overflow += 1,
            Entry::Protected { ref pages, usable, at } => {
                ranges.protect(pages.clone(), usable, at, posting)
            }
            Entry::StillMapped(ref mapped, at) => ranges.keep_within(mapped, at, posting),
            Entry::Missed(ref addresses) => {
                let missed = |address| addresses.binary_search(&address).is_ok();
                blocks.reweigh(
                    |address, block| if missed(address) { 0.0 } else { block.weight },
                    posting,
                );
                let pieces: Vec<_> = ranges.iter().filter(|it| missed(it.start)).copied().collect();
                pieces.iter().for_each(|piece| _ = ranges.unmap(piece.start..piece.end, posting));
            }
            Entry::WindowOpened { until, weight } => self.opening = (until, weight),
            Entry::WindowClosed => window::thin(blocks, &mut self.random, posting),
            Entry::Printed { ref prints, at, ends_window } => {
                survivors.check(prints.iter().copied(), at, blocks, posting);
                if ends_window {
                    survivors.end_window();
                }
            }
            Entry::Hunting { at, alone } => marks.hunt(at, alone),
            Entry::Cold { at, are_in } => marks.note_cold(at, are_in),
            Entry::Retired(ref sites) => sites.iter().for_each(|&site| marks.retire(site)),
            Entry::HuntEnded => marks.end_hunt(),
            Entry::Landed(Call { address, size, at, site, .. }, source) => {
                site.inspect(|&site| marks.make(address, site, at, size, source));
            }
            Entry::Glimpsed(address, look) => marks.glimpse(address, look),
            Entry::Covered(window) => marks.cover(window),
            Entry::Looked(ref looks) => {
                looks.iter().for_each(|&(address, born, look)| marks.look(address, born, look))
            }
            Entry::Sighted(ref found, at) => {
                found.iter().for_each(|&(address, born, it)| marks.sight(address, born, it, at));
                self.kin.sight(found);
            }
            Entry::Examined(ref examples, ref owners) => {
                (self.kin.examples, self.kin.owners) =
                    (examples.clone(), owners.iter().copied().collect());
            }
            Entry::Thinned(interval) => {
                let floor = |block: &Block| interval as f32 / block.size.max(1) as f32;
                blocks.thin(floor, &mut self.random, posting);
            }
            Entry::Resident { at, anonymous, writable } => {
                self.resident.observe(at, anonymous, writable)
            }
            Entry::Tick { at, lost_events } => {
                posting.0.history.tick(at, lost_events);
                let (hunt, longest) = (marks.evidence(at), longest_shutdown(seconds(at), f64::MAX));
                let is_better = |(then, best): &(Nanos, Hunt)| {
                    seconds(at.saturating_sub(*then)) < longest
                        && hunt.as_ref().is_some_and(|it| it.marks() < best.marks())
                };
                self.best_hunt =
                    self.best_hunt.take().filter(is_better).or(hunt.map(|it| (at, it)));
            }
            Entry::Edited(op, at) => {
                posting.0.history.edit(op, at);
                if op == IntervalOp::Reset {
                    marks.end_hunt();
                }
            }
            Entry::Allocator(family) if family == posting.0.family => {}
            Entry::Allocator(family) => {
                posting.0.family = family;
                posting.0.totals.0.iter_mut().for_each(|site| site.footprint = 0.0);
                blocks
                    .iter()
                    .for_each(|(_, block)| posting.0.add_footprint(block.site, block.amount()));
            }
            Entry::Closed { saw_all } => {
                self.closed = true;
                // The blocks stay, for the report.
                blocks.iter().for_each(|(address, _)| posting.released(address));
                // Otherwise a `realloc` that seems unfinished may only have gone unrecorded.
                if saw_all && self.overflow == 0 {
                    blocks.undo_resizes(posting);
                }
            }
        }
    }
}

/// Returns how many entries there was no room for.
fn map(
    ranges: &mut Ranges,
    call: Call,
    usable: bool,
    posting: &mut Posting<impl FnMut(u64)>,
) -> u64 {
    let (pages, full) = (Ranges::pages(call.address, call.size), ranges.count() >= MAX_PIECES);
    match call.site.filter(|_| !full) {
        Some(site) => {
            ranges.map(
                Piece { start: pages.start, end: pages.end, site, born: call.at, usable },
                posting,
            );
            posting.0.totals.site(site).describe(call.size, 1.0, call.tid, &call.thread_name);
        }
        None => _ = ranges.unmap(pages, posting),
    }
    full.into()
}
