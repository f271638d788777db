//! A run in the making, with one tick a second.

use std::time::Duration;

use crate::{
    books::{Beside, Books, Call, Entry, Outline},
    model::{Frame, Nanos, Process, SECOND, Site, SiteIndex},
};

pub struct Run {
    pub books: Books,
    pub outline: Outline,
    pub now: Nanos,
    pub lost: u64,
    pub live: Vec<Call>,
    /// Whether each site has a caller of its own.
    pub apart: bool,
    blocks: u64,
}

impl Run {
    pub fn new() -> Self {
        let (books, outline) = (Books::new(Duration::from_secs(1)), Outline::default());
        Self { books, outline, now: 0, lost: 0, live: Vec::new(), apart: false, blocks: 0 }
    }

    pub fn enter(&mut self, entry: Entry) {
        self.books.apply(&entry, |_| ());
    }

    pub fn allocate(&mut self, site: SiteIndex, size: u64, weight: f64, at: Nanos) {
        self.blocks += 1;
        let call =
            Call { address: self.blocks << 4, size, at, site: Some(site), ..Call::default() };
        self.enter(Entry::Allocated(call, (size as f64 * weight) as u64));
        self.live.push(call);
    }

    pub fn keep(&mut self, site: SiteIndex, size: u64, weight: f64) {
        self.allocate(site, size, weight, self.now);
    }

    pub fn free(&mut self, index: usize) {
        let address = self.live.swap_remove(index).address;
        self.enter(Entry::Freed(address));
    }

    pub fn free_all(&mut self) {
        (0..self.live.len()).for_each(|_| self.free(0));
    }

    pub fn weigh(&mut self, anonymous: u64) {
        self.enter(Entry::Resident { at: self.now, anonymous, writable: anonymous });
    }

    pub fn tick(&mut self) {
        self.enter(Entry::Tick { at: self.now, lost_events: self.lost });
    }

    pub fn ticks(&mut self, count: u32, mut each: impl FnMut(&mut Self, u32)) -> &mut Self {
        for tick in 0..count {
            each(self, tick);
            self.now += SECOND;
            self.tick();
        }
        self
    }

    pub fn leak(&mut self, count: u32) -> &mut Self {
        self.ticks(count, |run, _| run.keep(0, 100, 1.0))
    }

    /// Each site has its index as its id.
    pub fn report(&self, sites: usize) -> Process {
        let site = |index| {
            let frame = Frame { line: self.apart.then_some(index as u32), ..Frame::default() };
            Site { id: format!("{index}"), frames: vec![frame].into(), ..Site::default() }
        };
        let mut outline = Outline { now: self.now, ..self.outline.clone() };
        (outline.process.sites, outline.process.lost_events) =
            ((0..sites).map(site).collect(), self.lost);
        self.books.statement(&outline, Duration::ZERO).report(outline, Beside::default())
    }

    pub fn site(&self) -> Site {
        self.report(1).sites.remove(0)
    }
}
