//! The tracing of one program image, as the rest of the product sees it.

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::{Duration, SystemTime},
};

use anyhow::Result;

use super::{
    core::{Core, Seat},
    counting::{Companion, Counting},
    desk::{self, Desk},
    inbox::Inbox,
    options::{Options, Origin, Sampling},
    probes::Probes,
    reader::Route,
    sampler::Sampler,
    status::{State, Status},
};
use crate::{
    books::Entry,
    census::SharedObserver,
    locks::lock,
    memory::{Watch, read_resident},
    model::{Ended, Mode, heap::Type, memory::Resident},
    scan::Findings,
    stack::Namer,
    target::{Process, Survey, executable},
    trend::IntervalOp,
};

pub struct Session {
    pub(super) process: Arc<Process>,
    pub(super) terms: Terms,
    pub(super) status: Arc<Status>,
    pub(super) seat: Seat,
    pub(super) inbox: Arc<Inbox>,
    pub(super) probes: Probes,
    pub(super) notes: Notes,
    pub(super) sampler: Option<Sampler>,
    desk: Mutex<Desk>,
}

/// What is settled when tracing begins.
pub(super) struct Terms {
    pub origin: Origin,
    pub options: Options,
    pub started_at: SystemTime,
    pub executable: Option<String>,
}

/// What a report has besides the books. Each is slow to make, so they are locked apart.
pub(super) struct Notes {
    pub names: Mutex<Namer>,
    pub memory: Mutex<Watch>,
    pub scan: Mutex<Option<Arc<Findings>>>,
    /// Empty if no census is taken.
    pub census: OnceLock<Counting>,
}

/// What a progress line shows.
pub struct Progress {
    pub mode: Mode,
    pub live_bytes: f64,
    pub sites: usize,
    pub lost_events: u64,
}

impl Session {
    /// Takes a seat, which the caller must see left.
    pub(super) fn new(
        core: &Arc<Core>,
        process: Arc<Process>,
        options: Options,
        origin: Origin,
    ) -> Result<Self> {
        let names = Mutex::new(Namer::new(&process).with_wrappers(&options.wrappers));
        let mut state = State { comm: process.comm().unwrap_or_default(), ..State::default() };
        if let Sampling::Fixed(interval @ 2..) = options.sampling {
            state.meter.sample_every(interval);
        }
        let (status, inbox) = (Arc::new(Status::new(state)?), Arc::<Inbox>::default());
        let recorder = desk::recorder(process.pid(), options.interval)?;
        let seat = Seat::take(core, Route::new(process.clone(), status.clone(), inbox.clone()))?;
        Ok(Self {
            desk: Mutex::new(Desk::new(seat.clone(), options.interval, recorder)),
            sampler: Sampler::new(&process, &options),
            terms: Terms {
                origin,
                options,
                started_at: SystemTime::now(),
                executable: executable(&process.task()),
            },
            probes: Probes::new(seat.clone(), process.clone()),
            notes: Notes {
                names,
                memory: Mutex::default(),
                scan: Mutex::default(),
                census: OnceLock::new(),
            },
            process,
            status,
            seat,
            inbox,
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    /// What takes its censuses, until it has ended.
    pub fn observer(&self) -> Option<SharedObserver> {
        self.notes.census.get()?.observer.upgrade()
    }

    pub fn comm(&self) -> String {
        self.status.lock().comm.clone()
    }

    pub fn options(&self) -> &Options {
        &self.terms.options
    }

    pub fn ended(&self) -> Option<Ended> {
        self.status.lock().ended
    }

    /// Begins to take the probes out. The first reason given stands.
    pub fn stop(&self, why: Ended) {
        self.status.stop(why);
    }

    /// Stops, and waits until the probes are out.
    pub fn detach(&self, why: Ended) {
        self.stop(why);
        self.status.wait_until_ended();
    }

    pub fn edit_intervals(&self, op: IntervalOp) {
        self.settle();
        self.enter(&Entry::Edited(op, self.status.now()));
        if let (IntervalOp::Reset, Some(counting)) = (op, self.notes.census.get()) {
            counting.forget();
        }
    }

    /// Later reports carry them.
    pub fn set_findings(&self, findings: Findings) {
        // The types that a report lists are to hold all that the scan found of them.
        if self.status.lock().held_at.is_none() {
            self.count_now();
        }
        *lock(&self.notes.scan) = Some(Arc::new(findings));
    }

    /// While it is young, it hunts for these types without waiting to see them grow.
    pub fn set_tips(&self, tips: Arc<[Type]>) {
        self.status.lock().tips = tips;
    }

    pub fn warn(&self, warning: String) {
        self.status.warn(warning);
    }

    pub fn progress(&self) -> Progress {
        let desk = self.desk();
        let (sites, state) = (&desk.books().totals().0, self.status.lock());
        Progress {
            mode: state.meter.current_mode(),
            live_bytes: sites.iter().map(|site| site.live.bytes).sum(),
            sites: sites.len(),
            lost_events: state.meter.lost_events() + desk.books().overflow(),
        }
    }

    /// Take it before the status's lock, where both are needed.
    pub(super) fn desk(&self) -> MutexGuard<'_, Desk> {
        lock(&self.desk)
    }

    pub(super) fn enter(&self, entry: &Entry) {
        self.desk().enter(entry);
    }

    /// Brings the books and the count of lost events up to this moment. Returns whether it could.
    pub(super) fn settle(&self) -> bool {
        self.seat.core.reader().settle(self.seat.tables());
        let settled = self.inbox.settle();
        // The seat is left only after the books are closed.
        let desk = self.desk();
        if !desk.books().is_closed() {
            self.status.lock().meter.read_losses(self.seat.target());
            self.sampler.iter().for_each(|sampler| sampler.read_counters(&self.seat));
        }
        settled.map_err(|stuck| self.warn(format!("events were left unread: {stuck}"))).is_ok()
    }

    /// Probes the allocators that a survey found.
    pub(super) fn adopt(&self, survey: &Arc<Survey>) -> Result<()> {
        survey.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        if survey.go && !self.options().census {
            self.warn(
                "this is a Go program, and only a census sees Go's own heap: leave out --no-census"
                    .into(),
            );
        }
        survey.allocators.first().inspect(|&&family| self.enter(&Entry::Allocator(family)));
        self.probes.adopt(survey, |warning| self.warn(warning))?;
        let mut state = self.status.lock();
        state.allocators.extend(&survey.allocators);
        state.allocators.sort();
        state.allocators.dedup();
        state.blind.take_if(|_| survey.blindness().is_none());
        Ok(())
    }

    /// Begins to take censuses.
    pub(super) fn count(&self, observer: SharedObserver, companion: impl Companion) -> Result<()> {
        let (status, options) = (self.status.clone(), self.options().clone());
        let has_heap = self.terms.origin != Origin::Launched;
        let _ =
            self.notes.census.set(Counting::start(observer, status, options, has_heap, companion)?);
        Ok(())
    }

    pub(super) fn count_now(&self) {
        self.notes.census.get().into_iter().for_each(Counting::catch_up);
    }

    /// Enters the process's size in the books.
    pub(super) fn weigh(&self) -> Option<Resident> {
        self.process.live_thread().filter(|_| !self.process.image_is_gone())?;
        // The probes' own pages are no growth.
        let patched = self.status.sleep(Duration::from_secs(1), |it| it.patching == 0).patched;
        let mut resident = read_resident(&self.process.task()).ok()??;
        resident.anonymous_bytes = resident.anonymous_bytes.saturating_sub(patched.iter().sum());
        let (anonymous, writable) =
            (resident.anonymous_bytes + resident.swap_bytes, resident.writable_bytes);
        self.enter(&Entry::Resident { at: self.status.now(), anonymous, writable });
        Some(resident)
    }

    /// The bytes that are left under its memory limit.
    pub(super) fn room(&self) -> Option<u64> {
        lock(&self.notes.memory).room()
    }

    /// Like `weigh`, and adds to the history of its memory that reports show.
    pub(super) fn sample_memory(&self, last: bool) {
        if let Some(resident) = self.weigh() {
            lock(&self.notes.memory).sample(
                &self.process.task(),
                self.status.now(),
                last,
                resident,
            );
        }
    }
}
