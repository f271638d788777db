//! The tracing of one program image, as the rest of the product sees it.

use std::{
    fmt::Display,
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use memleak_common::{Event, Tag, Target};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::{
    Options, Sampling,
    books::Books,
    lock,
    meter::Meter,
    probes::Probes,
    tracer::{Core, Origin},
    warnings::Warnings,
    windowed::{Opening, Windows},
};
use crate::{
    memory::Watch,
    model::{Ended, Mode, Nanos},
    probe,
    scan::Findings,
    stack::Namer,
    target::{Family, Process, executable},
    trend::IntervalOp,
};

pub struct Session {
    pub(super) core: Arc<Core>,
    pub(super) process: Arc<Process>,
    pub(super) origin: Origin,
    /// When tracing began, by the kernel programs' clock.
    pub(super) started: u64,
    pub(super) started_at: SystemTime,
    pub(super) executable: Option<String>,
    pub(super) opening: Arc<Opening>,
    pub(super) probes: Mutex<Probes>,
    pub(super) namer: Mutex<Namer>,
    pub(super) watch: Mutex<Watch>,
    pub(super) findings: Mutex<Option<Findings>>,
    /// Wakes the pilot.
    pub(super) bell: EventFd,
    options: Options,
    slot: OnceLock<u16>,
    books: Mutex<Books>,
    state: Mutex<State>,
    changed: Condvar,
}

/// Only ever locked briefly.
#[derive(Default)]
pub(super) struct State {
    pub comm: String,
    pub allocators: Vec<Family>,
    pub warnings: Warnings,
    pub meter: Meter,
    /// Chores for the keeper.
    pub forked: bool,
    pub copied: bool,
    pub code_changed: bool,
    /// Libraries may have come and gone while the probes on the loader were out.
    pub code_unwatched: bool,
    /// Why and when tracing is to stop.
    pub stop: Option<(Ended, Nanos)>,
    pub ended: Option<Ended>,
    /// When the process reached its exit, if it is being held there.
    pub held_at: Option<Nanos>,
}

/// What a progress line shows.
pub struct Progress {
    pub mode: Mode,
    pub live_bytes: f64,
    pub sites: usize,
    pub lost_events: u64,
}

impl Session {
    pub(super) fn new(
        core: Arc<Core>,
        process: Arc<Process>,
        options: Options,
        origin: Origin,
    ) -> Result<Self> {
        let (started, opening) = (probe::now(), Arc::new(Opening::default()));
        let books = Books::new(
            core.clone(),
            process.clone(),
            &options,
            started,
            Windows::new(opening.clone()),
        );
        let mut state = State { comm: process.comm().unwrap_or_default(), ..State::default() };
        if let Sampling::Fixed(interval @ 2..) = options.sampling {
            state.meter.sample_every(interval);
        }
        Ok(Self {
            started_at: SystemTime::now(),
            executable: executable(&process.task()),
            probes: Mutex::default(),
            namer: Mutex::new(Namer::new(&process).with_wrappers(&options.wrappers)),
            watch: Mutex::default(),
            findings: Mutex::default(),
            bell: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?,
            slot: OnceLock::new(),
            books: Mutex::new(books),
            state: Mutex::new(state),
            changed: Condvar::new(),
            core,
            process,
            origin,
            started,
            opening,
            options,
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn comm(&self) -> String {
        self.state().comm.clone()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn ended(&self) -> Option<Ended> {
        self.state().ended
    }

    /// Begins to take the probes out. The first reason given stands.
    pub fn stop(&self, why: Ended) {
        let now = self.now();
        self.state().stop.get_or_insert((why, now));
        self.changed.notify_all();
        let _ = self.bell.write(1);
    }

    /// Stops, and waits until the probes are out.
    pub fn detach(&self, why: Ended) {
        self.stop(why);
        drop(self.changed.wait_while(self.state(), |state| state.ended.is_none()));
    }

    pub fn edit_intervals(&self, op: IntervalOp) {
        self.settle();
        let now = self.now();
        self.books().accounts.history.edit(op, now);
    }

    /// Later reports carry them.
    pub fn set_findings(&self, findings: Findings) {
        *lock(&self.findings) = Some(findings);
    }

    pub fn warn(&self, warning: String) {
        self.state().warnings.add(warning);
    }

    /// Ends a trace that can't go on, and says why.
    pub(super) fn give_up(&self, cause: impl Display) {
        self.warn(format!("tracing stopped early: {cause}"));
        self.stop(Ended::Signal);
    }

    pub fn progress(&self) -> Progress {
        let books = self.books();
        let (sites, state) = (&books.accounts.totals.0, self.state());
        Progress {
            mode: state.meter.current_mode(),
            live_bytes: sites.iter().map(|site| site.live.bytes).sum(),
            sites: sites.len(),
            lost_events: state.meter.lost_events() + books.overflow,
        }
    }

    /// The time traced so far, or in all.
    pub(super) fn now(&self) -> Nanos {
        let state = self.state();
        state
            .stop
            .map(|(_, at)| at)
            .or(state.held_at)
            .unwrap_or_else(|| probe::now().saturating_sub(self.started))
    }

    pub(super) fn take_slot(&self, slot: u16) {
        self.books().accounts.slot = *self.slot.get_or_init(|| slot);
    }

    pub(super) fn slot(&self) -> u16 {
        self.slot.get().copied().unwrap_or(probe::OWN_SLOT)
    }

    /// Another session's, once this one has ended.
    pub(super) fn target(&self) -> &Target {
        self.core.kernel.tables.target(self.slot())
    }

    pub(super) fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Brings the books and the count of lost events up to this moment.
    pub(super) fn settle(&self) {
        let mut reader = lock(&self.core.reader);
        reader.settle(&self.core.kernel.tables);
        if !self.books().closed {
            self.state().meter.read_losses(self.target());
        }
    }

    pub(super) fn sample_memory(&self, last: bool) {
        if self.process.live_thread().is_some() && !self.process.image_is_gone() {
            lock(&self.watch).sample(&self.process.task(), self.now(), last);
        }
    }

    /// Passes on an event of the process's life.
    pub(super) fn alert(&self, tag: Tag, event: &Event) {
        match tag {
            Tag::Fork => {
                let mut state = self.state();
                state.forked = true;
                state.copied |= event.address == 0;
            }
            Tag::CodeChange => self.state().code_changed = true,
            Tag::Exec => return self.stop(Ended::Exec),
            _ => return,
        }
        self.changed.notify_all();
    }

    /// Sleeps until the time is up or `wake` says so.
    pub(super) fn sleep(
        &self,
        time: Duration,
        wake: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let woken = self.changed.wait_timeout_while(self.state(), time, |state| !wake(state));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn set_ended(&self, why: Ended) {
        self.state().ended = Some(why);
        self.changed.notify_all();
    }
}
