//! Counts one process's heap, on a thread of its own, until it is dropped.

use std::{
    sync::{Arc, Mutex, Weak},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{
    census::{self, Allowance, SharedObserver, Watcher},
    locks::lock,
    model::{Ended, Process},
    report::findings,
    scan::{self, Findings, Progress, Scan, Untraced},
    target,
    verdict::{self, Losses},
    watch::Identity,
};

/// The time between censuses grows to this part of the time so far.
const LENGTHENING: u32 = 40;
const MOST_WARNINGS: usize = 8;

struct State {
    watcher: Mutex<Watcher>,
    /// What the last scan found, and how many seconds into the count.
    scanned: Mutex<Option<(Findings, f64)>>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    /// None until the first census has been tried.
    report: Option<Arc<Process>>,
    /// For every report.
    warnings: Vec<String>,
}

pub struct Counter {
    pub observer: SharedObserver,
    pub process: Arc<target::Process>,
    /// Stands for its report until there is one.
    pub outline: Arc<Process>,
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
        let (outline, (scanned, latest)) = (watcher.outline().into(), Default::default());
        let state = Arc::new(State { watcher: Mutex::new(watcher), scanned, latest });
        let (weak, began) = (Arc::downgrade(&state), Instant::now());
        let step = move || (began.elapsed() / LENGTHENING).max(first).min(interval);
        let thread = steps
            .map(|_| thread::Builder::new().name("count".into()).spawn(move || count(&weak, step)));
        Ok(Self {
            observer,
            process,
            outline,
            state: Some(state),
            thread: thread.transpose()?.map(|it| it.thread().clone()),
        })
    }

    /// As of the last census. Asking never waits for one.
    pub fn report(&self) -> Option<Arc<Process>> {
        lock(&self.state.as_ref()?.latest).report.clone()
    }

    pub fn warn(&self, warning: String) {
        let Some(mut latest) = self.state.as_ref().map(|state| lock(&state.latest)) else { return };
        if latest.warnings.len() < MOST_WARNINGS && !latest.warnings.contains(&warning) {
            latest
                .report
                .iter_mut()
                .for_each(|it| Arc::make_mut(it).warnings.push(warning.clone()));
            latest.warnings.push(warning);
        }
    }

    /// Scans the process. Its reports have the findings from now on.
    pub fn scan(
        &self,
        options: &scan::Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Scan> {
        let state = self.state.as_ref().context("the count has ended")?;
        // The PID may be another program's by now, or become so meanwhile.
        self.process.memory().check()?;
        let scan = scan::run(&Untraced(self.process.pid()), options, progress)?;
        let mut watcher = lock(&state.watcher);
        // Findings are shown with their types, which may be newer than the last census.
        watcher.take(Default::default())?;
        let seconds = crate::model::fate::now() - self.outline.started_at;
        *lock(&state.scanned) = Some((scan.findings().clone(), seconds));
        let ended = watcher.ended();
        state.publish(&mut watcher, ended);
        Ok(scan)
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

impl State {
    fn publish(&self, watcher: &mut Watcher, ended: Option<Ended>) {
        let scanned = lock(&self.scanned);
        let losses = scanned.as_ref().map(|(found, _)| found.type_losses()).unwrap_or_default();
        let mut report = watcher.paying(|watcher| watcher.report(losses));
        if let Some((found, seconds)) = &*scanned {
            found.annotate(&mut report);
            report.scan.summary.iter_mut().for_each(|summary| summary.at_seconds = *seconds);
            verdict::conclude(&mut report);
        }
        report.ended = ended;
        findings::enter(&mut report);
        let mut latest = lock(&self.latest);
        report.warnings.extend(latest.warnings.iter().cloned());
        latest.report = Some(Arc::new(report));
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
            let ended = polled.is_err().then(|| watcher.ended().unwrap_or(Ended::Exit));
            state.publish(&mut watcher, ended);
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
