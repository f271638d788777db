//! The censuses that a session takes beside its probes, on a thread of their own.

use std::{
    sync::{Arc, Mutex, Weak},
    thread,
    time::Duration,
};

use anyhow::Result;

use super::{options::Options, status::Status};
use crate::{
    census::{Latest, Observer, SharedObserver},
    heap::{Wanted, series::Series},
    locks::lock,
};

/// A count is noisier than a site's books, so it takes more points to judge.
const CENSUSES_PER_STEP: u32 = 2;

pub(super) struct Counting {
    latest: Latest,
    /// It goes with its thread, and gives up its allowance and its files.
    observer: Weak<Mutex<Observer>>,
}

impl Counting {
    /// Counts until the session stops. Unless the program `has_heap` yet, it waits a step first.
    pub fn start(
        observer: SharedObserver,
        status: Arc<Status>,
        options: Options,
        has_heap: bool,
    ) -> Result<Self> {
        let counting =
            Self { latest: lock(&observer).latest(), observer: Arc::downgrade(&observer) };
        let step = move |now| options.step_after(Duration::from_nanos(now)) / CENSUSES_PER_STEP;
        let count = move || {
            let mut wait = if has_heap { Duration::ZERO } else { step(0) };
            while status.sleep(wait, |state| state.stop.is_some()).stop.is_none() {
                let mut observer = lock(&observer);
                observer.set_interval(step(status.now()));
                // The time for which it is held must not look like a rest in the program's growth.
                let is_held = status.lock().held_at.is_some();
                if !is_held && observer.poll().is_err() {
                    return;
                }
                wait = if is_held { Duration::MAX } else { observer.wait() };
            }
        };
        thread::Builder::new().name("count".into()).spawn(count)?;
        Ok(counting)
    }

    /// Asking never waits for a census.
    pub fn series(&self) -> Arc<Series> {
        self.latest.get()
    }

    /// Takes a census out of turn, for a report that must be of this moment.
    pub fn catch_up(&self) {
        if let Some(observer) = self.observer.upgrade() {
            // A failure becomes a warning of the series.
            let _ = lock(&observer).take(Wanted { referrers: true, blocks: false });
        }
    }

    pub fn forget(&self) {
        self.latest.forget();
    }
}
