//! The censuses that a session takes beside its probes, on a thread of their own.

use std::{
    sync::{Arc, Mutex, Weak, mpsc},
    thread,
    time::Duration,
};

use anyhow::Result;

use super::{options::Options, status::Status};
use crate::{
    census::{self, Latest, Observer, SharedObserver},
    heap::{Census, series::Series},
    locks::lock,
    pace::thread_time,
};

/// A count is noisier than a site's books, so it takes more points to judge.
const CENSUSES_PER_STEP: u32 = 2;
/// The end of a session waits this long for a last census, and no longer for a large heap's.
const LAST_WAIT: Duration = Duration::from_millis(500);

/// What goes along with the censuses, on their thread.
pub(super) trait Companion: Send + 'static {
    /// The ascending addresses that the next one is to have sightings of.
    fn watched(&mut self) -> Vec<u64>;
    fn counted(&mut self, census: &Census, series: &Series);
}

pub(super) struct Counting {
    latest: Latest,
    /// It goes with its thread, and gives up its allowance and its files.
    pub observer: Weak<Mutex<Observer>>,
    /// Disconnected once the thread has ended.
    running: Mutex<mpsc::Receiver<()>>,
}

impl Counting {
    /// Counts until the session stops. Unless the program `has_heap` yet, it waits a step first.
    pub fn start(
        observer: SharedObserver,
        status: Arc<Status>,
        options: Options,
        has_heap: bool,
        mut companion: impl Companion,
    ) -> Result<Self> {
        let ((alive, running), latest) = (mpsc::channel(), lock(&observer).latest());
        let counting =
            Self { latest, observer: Arc::downgrade(&observer), running: Mutex::new(running) };
        let step = move |now| options.step_after(Duration::from_nanos(now)) / CENSUSES_PER_STEP;
        let count = move || {
            let _alive = alive;
            let mut wait = if has_heap { Duration::ZERO } else { step(0) };
            while status.sleep(wait, |state| state.stop.is_some()).stop.is_none() {
                let mut observer = lock(&observer);
                observer.set_interval(step(status.now()));
                // The time for which it is held must not look like a rest in the program's growth.
                let is_held = status.lock().held_at.is_some();
                let polled = (!is_held).then(|| observer.poll_watching(|| companion.watched()));
                let Ok(census) = polled.transpose() else { return };
                if let Some(census) = census.flatten() {
                    let (before, series) = (thread_time(), observer.latest().get());
                    companion.counted(&census, &series);
                    observer.owe(thread_time().saturating_sub(before));
                }
                wait = if is_held { Duration::MAX } else { observer.wait() };
            }
            let mut observer = lock(&observer);
            let took = observer.latest().get().latest().map_or(0.0, |heap| heap.census_seconds);
            if status.lock().held_at.is_none() && took < LAST_WAIT.as_secs_f64() {
                let _ = observer.take(census::for_report());
            }
        };
        thread::Builder::new().name("count".into()).spawn(count)?;
        Ok(counting)
    }

    /// Asking never waits for a census.
    pub fn series(&self) -> Arc<Series> {
        self.latest.get()
    }

    pub fn crest(&self) -> Option<Arc<Series>> {
        self.latest.crest()
    }

    /// Takes a census out of turn, for a report that must be of this moment.
    pub fn catch_up(&self) {
        if let Some(observer) = self.observer.upgrade() {
            // A failure becomes a warning of the series.
            let _ = lock(&observer).take(census::for_report());
        }
    }

    /// Call it once the session has stopped.
    pub fn finish(&self) {
        let _ = lock(&self.running).recv_timeout(LAST_WAIT);
    }

    pub fn forget(&self) {
        self.latest.forget();
    }
}
