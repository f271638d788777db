//! Counts one process's heap, on a thread of its own, until it is dropped.

use std::{
    sync::{Arc, Weak},
    thread::{self, Thread},
    time::Duration,
};

use anyhow::{Result, ensure};

use super::{shared::Shared, watch::Identity};
use crate::{
    census::{Allowance, SharedObserver, Watcher},
    model::{Ended, Process},
    target,
    verdict::Losses,
};

/// None until the first census has been tried.
type Latest = Shared<Option<Arc<Process>>>;

pub struct Counter {
    pub observer: SharedObserver,
    latest: Arc<Latest>,
    thread: Thread,
}

impl Counter {
    pub fn start(identity: Identity, interval: Duration) -> Result<Self> {
        let target = target::Process::open(identity.pid)?;
        ensure!(identity.is_running(), "process {} has exited", identity.pid);
        let watcher = Watcher::new(target, &Allowance::background(), interval)?;
        let (observer, latest) = (watcher.observer(), Arc::default());
        let weak = Arc::downgrade(&latest);
        let thread =
            thread::Builder::new().name("count".into()).spawn(move || count(watcher, &weak))?;
        Ok(Self { observer, latest, thread: thread.thread().clone() })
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
