//! Counts one process's heap, on a thread of its own, until it is dropped.

use std::{
    sync::{Arc, Mutex, Weak},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    census::{self, Allowance, SharedObserver, Watcher},
    locks::lock,
    model::{Ended, Process},
    report::findings,
    target,
    verdict::Losses,
    watch::Identity,
};

/// The time between censuses grows to this part of the time so far.
const LENGTHENING: u32 = 40;

struct State {
    watcher: Mutex<Watcher>,
    /// None until the first census has been tried.
    latest: Mutex<Option<Arc<Process>>>,
}

pub struct Counter {
    pub observer: SharedObserver,
    pub process: Arc<target::Process>,
    /// None only as it is dropped.
    state: Option<Arc<State>>,
    thread: Option<Thread>,
}

impl Counter {
    /// `steps` are the time between censuses at first, and in the end. With none, only `finish` takes one.
    pub fn start(
        identity: Identity,
        allowance: &Allowance,
        steps: Option<[Duration; 2]>,
    ) -> Result<Self> {
        let target = target::Process::open(identity.pid)?;
        ensure!(identity.is_running(), "process {} has exited", identity.pid);
        let interval = steps.map_or(Duration::from_secs(1), |steps| steps[1]);
        Self::run(Watcher::new(target, allowance, interval)?, steps)
    }

    /// Goes on from the censuses that `observer` has taken.
    pub fn resume(
        process: Arc<target::Process>,
        observer: SharedObserver,
        interval: Duration,
    ) -> Result<Self> {
        Self::run(Watcher::with(process, observer, interval), Some([interval; 2]))
    }

    fn run(watcher: Watcher, steps: Option<[Duration; 2]>) -> Result<Self> {
        let [first, interval] = steps.unwrap_or_default();
        let (observer, process) = (watcher.observer(), watcher.target().clone());
        let state = Arc::new(State { watcher: Mutex::new(watcher), latest: Mutex::default() });
        let (weak, began) = (Arc::downgrade(&state), Instant::now());
        let step = move || (began.elapsed() / LENGTHENING).max(first).min(interval);
        let thread = steps
            .map(|_| thread::Builder::new().name("count".into()).spawn(move || count(&weak, step)));
        Ok(Self {
            observer,
            process,
            state: Some(state),
            thread: thread.transpose()?.map(|it| it.thread().clone()),
        })
    }

    /// As of the last census. Asking never waits for one.
    pub fn report(&self) -> Option<Arc<Process>> {
        lock(&self.state.as_ref()?.latest).clone()
    }

    /// Takes a last census, with all that a report shows. `losses` may scan the process.
    pub fn finish(&self, losses: impl FnOnce(&target::Process) -> Losses) -> Option<Process> {
        let mut watcher = lock(&self.state.as_ref()?.watcher);
        // A failure becomes a warning of the series.
        let _ = watcher.take(census::for_report());
        let losses = losses(watcher.target());
        Some(Process { ended: watcher.ended(), ..watcher.report(losses) })
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.state = None;
        self.thread.iter().for_each(Thread::unpark);
    }
}

fn count(state: &Weak<State>, step: impl Fn() -> Duration) {
    while let Some(state) = state.upgrade() {
        let mut watcher = lock(&state.watcher);
        watcher.set_interval(step());
        let (due, polled) = (watcher.census_is_due(), watcher.poll());
        if due || !matches!(polled, Ok(false)) {
            let mut report = watcher.paying(|watcher| watcher.report(Losses::default()));
            report.ended = polled.is_err().then(|| watcher.ended().unwrap_or(Ended::Exit));
            findings::enter(&mut report);
            *lock(&state.latest) = Some(Arc::new(report));
        }
        if polled.is_err() {
            return;
        }
        let wait = watcher.wait();
        drop(watcher);
        drop(state);
        thread::park_timeout(wait);
    }
}
