//! Enters one process's events in its ledger and its history.

use std::{collections::VecDeque, sync::Arc};

use memleak_common::{Allocation, Event, Tag, WalkEnd};

use super::{Options, tracer::Core, windowed::Windows};
use crate::{
    ledger::{Block, Blocks, Observer, Piece, Ranges, Totals},
    model::{Amount, Kind, Nanos, SiteIndex},
    probe::Record,
    stack::{Precedents, Sites, Space, StackCopies, resume},
    target::{Family, Process},
    trend::History,
};

/// Only `--exact` can reach the first of these.
const MAX_BLOCKS: usize = 32 << 20;
const MAX_PIECES: usize = 1 << 20;
const MAX_EXITS: usize = 4096;
/// However few frames are kept, a walk goes this far to see whether the allocator made the call.
pub(super) const LEAST_WALK: usize = 32;

/// Passes the ledger's changes on to the totals, the history and the kernel's filter.
pub(super) struct Accounts {
    core: Arc<Core>,
    pub slot: u16,
    pub totals: Totals,
    pub history: History,
    family: Family,
}

impl Accounts {
    /// `amount` is of blocks of one size.
    fn add_footprint(&mut self, site: SiteIndex, amount: Amount) {
        let size = (amount.bytes / amount.objects).round() as u64;
        self.totals.site(site).footprint += amount.objects * self.family.footprint(size) as f64;
    }
}

impl Observer for Accounts {
    fn allocated(&mut self, site: SiteIndex, at: Nanos, amount: Amount) {
        self.add_footprint(site, amount);
        self.totals.allocated(site, at, amount);
        self.history.allocated(site, at, amount);
    }

    fn freed(&mut self, site: SiteIndex, born: Nanos, amount: Amount) {
        self.add_footprint(site, -amount);
        self.totals.freed(site, born, amount);
        self.history.freed(site, born, amount);
    }

    fn released(&mut self, address: u64) {
        self.core.kernel.tables.release(self.slot, address);
    }

    fn reserved(&mut self, site: SiteIndex, bytes: i64) {
        self.totals.reserved(site, bytes);
    }
}

pub(super) struct Books {
    pub space: Space,
    pub sites: Sites,
    pub blocks: Blocks,
    pub ranges: Ranges,
    pub accounts: Accounts,
    pub windows: Windows,
    /// Events dropped because the ledger was full.
    pub overflow: u64,
    /// The last threads to exit: their ids, their tasks in the kernel, and when.
    pub exits: VecDeque<Event>,
    /// Whether the books take no more entries.
    pub closed: bool,
    /// Stacks that were completed from earlier ones.
    pub inferred_stacks: u64,
    copies: StackCopies,
    precedents: Precedents,
    /// When tracing began, by the kernel's clock.
    started: u64,
    /// The time of the latest event that had one.
    latest: Nanos,
    depth: usize,
}

impl Books {
    pub fn new(
        core: Arc<Core>,
        process: Arc<Process>,
        options: &Options,
        started: u64,
        windows: Windows,
    ) -> Self {
        let history = History::new(options.interval);
        Self {
            space: Space::new(process),
            sites: Sites::default(),
            blocks: Blocks::default(),
            ranges: Ranges::default(),
            accounts: Accounts {
                core,
                slot: 0,
                totals: Totals::default(),
                history,
                family: Family::Custom,
            },
            windows,
            overflow: 0,
            exits: VecDeque::new(),
            closed: false,
            inferred_stacks: 0,
            copies: StackCopies::default(),
            precedents: Precedents::default(),
            started,
            latest: 0,
            depth: options.depth as usize,
        }
    }

    /// The allocator whose rounding applies.
    pub fn family(&self) -> Family {
        self.accounts.family
    }

    pub fn set_family(&mut self, family: Family) {
        let accounts = &mut self.accounts;
        if std::mem::replace(&mut accounts.family, family) != family {
            accounts.totals.0.iter_mut().for_each(|site| site.footprint = 0.0);
            self.blocks
                .iter()
                .for_each(|(_, block)| accounts.add_footprint(block.site, block.amount()));
        }
    }

    pub fn take(&mut self, record: &Record) {
        let &Event { tid, address, size, .. } = record.event;
        let accounts = &mut self.accounts;
        match record.tag {
            Tag::Alloc | Tag::Restore if self.closed => accounts.released(address),
            _ if self.closed => {}
            Tag::Alloc | Tag::Map | Tag::Moved => {
                if let Some((head, frames)) = record.allocation() {
                    self.allocate(record.tag, head, frames);
                }
            }
            Tag::Free => {
                let block = self.blocks.free(address, accounts);
                self.windows.saw_free(address, block, self.latest);
            }
            Tag::Resize => {
                let block = self.blocks.resize(tid, address, accounts);
                if size == 0 {
                    self.blocks.end_resize(tid);
                }
                self.windows.saw_free(address, block, self.latest);
            }
            Tag::Restore => self.blocks.restore(tid, address, accounts),
            Tag::Unmap => _ = self.ranges.unmap(Ranges::pages(address, size), accounts),
            Tag::Move => self.ranges.begin_move(tid, Ranges::pages(address, size), accounts),
            Tag::RestoreRange => self.ranges.restore(tid, accounts),
            Tag::Commit | Tag::Reserve if self.ranges.count() >= MAX_PIECES => self.overflow += 1,
            Tag::Commit | Tag::Reserve => {
                let now = crate::probe::now().saturating_sub(self.started);
                self.ranges.protect(
                    Ranges::pages(address, size),
                    record.tag == Tag::Commit,
                    now,
                    accounts,
                );
            }
            Tag::StackPage => self.copies.add(tid, address, record.payload()),
            Tag::CodeChange => self.forget_code(),
            Tag::ThreadExit => {
                self.exits.truncate(MAX_EXITS - 1);
                self.exits.push_front(*record.event);
            }
            Tag::Fork | Tag::Exec | Tag::Victim => {}
        }
    }

    /// Code may have been unloaded, and other code may take its place.
    pub fn forget_code(&mut self) {
        self.space.invalidate();
        self.sites.forget_addresses();
        self.precedents = Precedents::default();
    }

    fn allocate(&mut self, tag: Tag, head: &Allocation, frames: &[u64]) {
        let Event { tid, address, size, .. } = head.event;
        let born = head.time.saturating_sub(self.started);
        self.latest = born;
        let (kind, full) = match tag {
            Tag::Alloc => (Kind::Heap, self.blocks.count() >= MAX_BLOCKS),
            _ => (Kind::Mmap, self.ranges.count() >= MAX_PIECES),
        };
        self.overflow += u64::from(full);
        let site = self.site_of(kind, head, frames).filter(|_| !full);
        let accounts = &mut self.accounts;
        let mut weight = 1.0;
        match (kind, site) {
            (Kind::Heap, Some(site)) => {
                weight = (head.detail as f64 / size.max(1) as f64).max(1.0)
                    * self.windows.weight(head.time);
                let replaced = self.blocks.allocate(
                    address,
                    Block { size, born, site, weight: weight as f32 },
                    accounts,
                );
                self.blocks.end_resize(tid);
                self.windows.saw_allocation(address, replaced, born);
            }
            (Kind::Heap, None) => accounts.released(address),
            (Kind::Mmap, _) => {
                let usable =
                    if tag == Tag::Map { head.detail & 7 != 0 } else { self.ranges.end_move(tid) };
                let range = Ranges::pages(address, size);
                match site {
                    Some(site) => self.ranges.map(
                        Piece { start: range.start, end: range.end, site, born, usable },
                        accounts,
                    ),
                    None => _ = self.ranges.unmap(range, accounts),
                }
            }
        }
        if let Some(site) = site {
            accounts.totals.site(site).describe(size, weight, tid, &head.thread_name);
        }
    }

    /// `None` for a call that the allocator made for itself.
    fn site_of(&mut self, kind: Kind, head: &Allocation, frames: &[u64]) -> Option<SiteIndex> {
        let end = WalkEnd::from_number(head.event.walk_end)?;
        if end != WalkEnd::Miss {
            return self.intern(kind, end, frames);
        }
        let place = (head.event.tid, head.registers.sp, frames.into());
        let (copy, mut whole) = (self.copies.take(head.event.tid), frames.to_vec());
        if let Some(site) = self.precedents.site(&place).filter(|_| copy.is_empty()) {
            self.inferred_stacks += 1;
            return Some(site);
        }
        let tables = &self.accounts.core.kernel.tables;
        let rule_for = |pc| {
            self.space.rule(pc).inspect(|&rule| tables.install_rule(head.code_epoch, pc, rule))
        };
        let end = resume(&mut whole, head.registers, self.depth.max(LEAST_WALK), rule_for, |at| {
            copy.read(at)
        });
        let site = self.intern(kind, end, &whole)?;
        if !copy.is_empty() {
            self.precedents.note(place, site);
        }
        Some(site)
    }

    fn intern(&mut self, kind: Kind, end: WalkEnd, frames: &[u64]) -> Option<SiteIndex> {
        let complete = end == WalkEnd::Complete && frames.len() <= self.depth;
        let (frames, locate) =
            (&frames[..frames.len().min(self.depth)], |pc| self.space.locate(pc));
        (end != WalkEnd::Nested).then(|| self.sites.intern(kind, complete, frames, locate))
    }

    /// Drops what may have been freed unseen.
    pub fn forget(&mut self, missed: impl Fn(u64) -> bool) {
        if self.closed {
            return;
        }
        let weight = |address, block: &Block| if missed(address) { 0.0 } else { block.weight };
        self.blocks.reweigh(weight, &mut self.accounts);
        for piece in
            self.ranges.iter().filter(|piece| missed(piece.start)).copied().collect::<Vec<_>>()
        {
            self.ranges.unmap(piece.start..piece.end, &mut self.accounts);
        }
    }

    /// Takes the blocks out of the kernel's filter, and keeps them for the report.
    pub fn close(&mut self, saw_all: bool) {
        if !std::mem::replace(&mut self.closed, true) {
            self.blocks.iter().for_each(|(address, _)| self.accounts.released(address));
            // Otherwise a `realloc` that seems unfinished may only have gone unrecorded.
            if saw_all && self.overflow == 0 {
                self.blocks.undo_resizes(&mut self.accounts);
            }
        }
    }
}
