//! Takes census after census of one process, as often as its allowance lets it.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::{
    allowance::{Allowance, Claim},
    room::room_for_holders,
    taker::Taker,
};
use crate::{
    heap::{
        Census, Wanted,
        series::{Ages, Series},
    },
    locks::lock,
    model::Nanos,
    pace::thread_time,
    patience::{Stuck, errand},
    target::{
        Process,
        space::{Gone, Live},
    },
};

/// What points to each type is looked for at every so many censuses, as it seldom changes.
const REFERRERS_EVERY: u64 = 16;
/// A cost above the usual is paid off over about this many censuses, which keeps them evenly spaced.
const INSTALMENTS: u32 = 16;

/// Holders are looked for again once the heap has grown by this many bytes, and so many censuses
/// have passed: at first, which is in time for the first verdict, and later.
const HOLDERS_AFTER: u64 = 16 << 10;
const HOLDERS_EVERY: (u64, u64) = (6, 64);
/// With more blocks than this, a look before the first verdict would only put that off.
const FEW_BLOCKS: u64 = 1 << 20;

/// The series so far, for any thread. Asking never waits for a census.
#[derive(Clone, Default)]
pub struct Latest(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    series: Arc<Series>,
    crest: Option<Arc<Series>>,
}

impl Latest {
    pub fn get(&self) -> Arc<Series> {
        lock(&self.0).series.clone()
    }

    /// The series as it was before the heap began to shrink, if it lately has. A program that has
    /// ended is judged by its run, and not by its shutdown.
    pub fn crest(&self) -> Option<Arc<Series>> {
        lock(&self.0).crest.clone()
    }

    /// Begins the series anew.
    pub fn forget(&self) {
        *lock(&self.0) = Kept::default();
    }

    /// Puts `new` in the place of `old`, unless that has been forgotten meanwhile.
    fn follow(&self, old: &Arc<Series>, new: Series) {
        let mut kept = lock(&self.0);
        if Arc::ptr_eq(&kept.series, old) {
            let crest =
                kept.crest.take().into_iter().chain([old.clone()]).find(|it| it.is_crest_of(&new));
            *kept = Kept { series: Arc::new(new), crest };
        }
    }
}

/// A trace may take over the observer of a count, since a large heap takes long to judge anew.
pub type SharedObserver = Arc<Mutex<Observer>>;

/// It follows one program image. The series outlasts that.
pub struct Observer {
    memory: Arc<Live>,
    /// The zero of the series' clock.
    start: Instant,
    /// Empty while a census is under way, or stuck.
    taker: Arc<Mutex<Option<Taker>>>,
    ages: Ages,
    latest: Latest,
    claim: Claim,
    interval: Duration,
    taken: u64,
    /// At which census holders were last looked for, and how many bytes were in use.
    held: Option<(u64, u64)>,
    /// When the last census began, and the processor time to be earned before the next.
    last: Option<(Instant, Duration)>,
    /// What a census without extras costs, and the extras that are not yet paid for.
    usual: Option<Duration>,
    debt: Duration,
}

impl Observer {
    /// Censuses will be `interval` apart, or further if the allowance needs it.
    pub fn new(target: &Process, allowance: &Allowance, interval: Duration) -> Result<Self> {
        let memory = Arc::new(Live::open(target.pid(), None)?);
        // Only now is it sure that this is the same image.
        target.memory().check()?;
        Ok(Self {
            memory,
            start: Instant::now(),
            taker: Arc::new(Mutex::new(Some(Taker::default()))),
            ages: Ages::default(),
            latest: Latest::default(),
            claim: allowance.claim(),
            interval,
            taken: 0,
            held: None,
            last: None,
            usual: None,
            debt: Duration::ZERO,
        })
    }

    pub fn latest(&self) -> Latest {
        self.latest.clone()
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
    }

    /// How long it is until the next census is due. Other processes' censuses may change that.
    pub fn wait(&self) -> Duration {
        self.last.map_or(Duration::ZERO, |(began, cost)| {
            self.claim.time_for(cost).max(self.interval).saturating_sub(began.elapsed())
        })
    }

    /// Takes a census if one is due, and says whether it did.
    ///
    /// It fails only with `Gone`, once the process has exited or run another program. Any other
    /// failure becomes a warning of the series, and it is tried again.
    pub fn poll(&mut self) -> Result<bool> {
        self.poll_watching(Vec::new).map(|census| census.is_some())
    }

    /// The same, with sightings of the ascending addresses that are `watched`.
    pub fn poll_watching(&mut self, watched: impl FnOnce() -> Vec<u64>) -> Result<Option<Census>> {
        if !self.wait().is_zero() {
            return self.memory.check().map(|()| None);
        }
        let (referrers, holders) = (
            self.taken.is_multiple_of(REFERRERS_EVERY),
            self.wants_holders().then(room_for_holders),
        );
        let wanted = Wanted { referrers, holders, blocks: false };
        match self.take_watching(wanted, watched()) {
            Err(error) if error.is::<Gone>() => Err(error),
            taken => Ok(taken.ok()),
        }
    }

    fn wants_holders(&self) -> bool {
        self.latest.get().latest().is_some_and(|heap| match self.held {
            None => heap.used_objects <= FEW_BLOCKS || self.taken > HOLDERS_EVERY.0,
            Some((at, used)) => {
                self.taken >= at + at.clamp(HOLDERS_EVERY.0, HOLDERS_EVERY.1)
                    && heap.used_bytes >= used.saturating_add(HOLDERS_AFTER)
            }
        })
    }

    /// Takes a census, due or not, and enters it in the series.
    pub fn take(&mut self, wanted: Wanted) -> Result<Census> {
        self.take_watching(wanted, Vec::new())
    }

    fn take_watching(&mut self, wanted: Wanted, watched: Vec<u64>) -> Result<Census> {
        let (began, before) = (Instant::now(), thread_time());
        let (census, cost) =
            self.read(wanted, watched).unwrap_or_else(|error| (Err(error), Duration::ZERO));
        let took = began.elapsed();
        if let Some(census) = census.as_ref().ok().filter(|_| wanted.holders.is_some()) {
            self.held = Some((self.taken, census.sum(|allocator| allocator.used_bytes)));
        }
        let plain = !wanted.referrers
            && !wanted.blocks
            && !census.as_ref().is_ok_and(|it| it.holders_sought || it.is_dear);
        let old = self.latest.get();
        let mut series = Series::clone(&old);
        match &census {
            Ok(census) => {
                // Before any plain census, the first is the nearest thing to one.
                let first = old.latest().map(|heap| Duration::from_secs_f64(heap.census_seconds));
                let walk = self.usual.or(first).filter(|_| !plain);
                let at = began - self.start + census_moment(took, walk);
                series.record(census, at.as_nanos() as Nanos, took.as_secs_f64(), &mut self.ages);
            }
            Err(error) if error.is::<Gone>() => {}
            Err(error) => series.fail(format!("a census failed: {error:#}")),
        }
        self.latest.follow(&old, series);
        self.taken += 1;
        self.charge(began, cost + thread_time().saturating_sub(before), plain);
        census
    }

    /// Has the allowance pay for other work too.
    pub fn owe(&mut self, cost: Duration) {
        self.debt += cost;
    }

    /// On a thread of its own, as any file of the target's may be on a mount that hangs.
    fn read(&self, wanted: Wanted, watched: Vec<u64>) -> Result<(Result<Census>, Duration)> {
        ensure!(lock(&self.taker).is_some(), Stuck);
        let (slot, memory) = (self.taker.clone(), self.memory.clone());
        errand(move || {
            let mut taker = lock(&slot).take().unwrap_or_default();
            let census = taker.take(&memory, wanted, watched);
            let cost = thread_time() + taker.spent_elsewhere();
            *lock(&slot) = Some(taker);
            (census, cost)
        })
    }

    fn charge(&mut self, began: Instant, cost: Duration, plain: bool) {
        self.usual = if plain { Some(cost) } else { self.usual };
        let usual = self.usual.unwrap_or(cost / INSTALMENTS).min(cost);
        // A census that came early leaves the rest of its wait unpaid.
        let unpaid = self.last.map_or(Duration::ZERO, |(at, cost)| {
            let earned = (began - at)
                .div_duration_f64(self.claim.time_for(cost).max(Duration::from_nanos(1)));
            cost.mul_f64(1.0 - earned.min(1.0))
        });
        self.debt += cost - usual + unpaid;
        let instalment = self.debt / INSTALMENTS;
        self.debt -= instalment;
        self.claim.ask(usual + instalment, self.interval);
        self.last = Some((began, usual + instalment));
    }
}

/// How far into a census its walk was half done. The extras come after the walk.
fn census_moment(took: Duration, usual: Option<Duration>) -> Duration {
    usual.map_or(took, |usual| usual.min(took)) / 2
}
