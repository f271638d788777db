//! Counts one process's heap, on a thread of its own, until it is dropped.

use std::{
    sync::{Arc, Weak},
    thread::{self, Thread},
    time::Duration,
};

use anyhow::{Result, ensure};

use super::{shared::Shared, watch::Identity};
use crate::{
    census::{Allowance, Watcher},
    model::{Ended, Process, Verdict},
    target,
    verdict::{self, Losses},
};

/// None until the first census has been tried.
type Latest = Shared<Option<Arc<Process>>>;

pub struct Counter {
    latest: Arc<Latest>,
    thread: Thread,
}

impl Counter {
    pub fn start(identity: Identity, interval: Duration) -> Result<Self> {
        let target = target::Process::open(identity.pid)?;
        ensure!(identity.is_running(), "process {} has exited", identity.pid);
        let watcher = Watcher::new(target, &Allowance::background(), interval)?;
        let latest = Arc::default();
        let weak = Arc::downgrade(&latest);
        let thread =
            thread::Builder::new().name("count".into()).spawn(move || count(watcher, &weak))?;
        Ok(Self { latest, thread: thread.thread().clone() })
    }

    /// As of the last census. Asking never waits for one.
    pub fn report(&self) -> Option<Arc<Process>> {
        self.latest.lock().clone()
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.latest = Arc::default();
        self.thread.unpark();
    }
}

fn count(mut watcher: Watcher, latest: &Weak<Latest>) {
    while let Some(due) = latest.upgrade().map(|_| watcher.census_is_due()) {
        let polled = watcher.poll();
        if due || !matches!(polled, Ok(false)) {
            let mut report = watcher.paying(|watcher| watcher.report(Losses::default()));
            report.ended = polled.is_err().then(|| watcher.ended().unwrap_or(Ended::Exit));
            latest.upgrade().map(|latest| latest.lock().replace(Arc::new(report)));
        }
        if polled.is_err() {
            return;
        }
        thread::park_timeout(watcher.wait());
    }
}

/// Gives a trace the census that began before it, and goes on beside it.
pub fn join(trace: &mut Process, counted: Process) {
    if counted.trend.verdict == Verdict::Leaking && counted.trend.unexplained_growth.is_none() {
        trace.trend.unexplained_growth = None;
    }
    let news = counted.warnings.into_iter().filter(|warning| !trace.warnings.contains(warning));
    let news: Vec<_> = news.collect();
    trace.warnings.extend(news);
    trace.heap = counted.heap;
    verdict::conclude(trace);
}
