//! The state that the daemon's threads share.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::Sender,
    },
    time::{Duration, Instant},
};

use super::{
    archive::Archive,
    attach::{Gate, Wish},
    metrics::Exporter,
    settings::Settings,
    snapshot::Snapshot,
    traced::Traced,
    watch::{Identity, Seen},
};
use crate::{
    locks::lock,
    model::Ended,
    session::{Notice, Session},
};

/// A mutex that outlives a panic in one command, which leaves these plain values whole.
#[derive(Default)]
pub struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0)
    }
}

pub struct Daemon {
    pub settings: Settings,
    pub archive: Archive,
    /// Held while attaching, so that no process is attached twice.
    pub gate: Shared<Gate>,
    /// Sessions begun here whose notices are still to come. Any other notice is of a forked child.
    pub expected: Shared<Vec<Arc<Session>>>,
    /// Traces, running and kept, oldest first. At most one has any PID.
    pub targets: Shared<Vec<Arc<Traced>>>,
    /// What the user last asked for each process. It outranks the selectors.
    pub wishes: Shared<HashMap<Identity, Wish>>,
    /// The latest pass over all processes, by PID, and when it was made.
    pub watched: Shared<(Arc<[Seen]>, Instant)>,
    pub exporter: Shared<Exporter>,
    pub snapshot: Shared<Arc<Snapshot>>,

    pub notices: Sender<Notice>,
    pub attach_errors: AtomicU64,
    pub ended: Shared<BTreeMap<Ended, u64>>,
    stopping: AtomicBool,
}

impl Daemon {
    pub fn new(settings: Settings, archive: Archive, notices: Sender<Notice>) -> Self {
        Self {
            settings,
            archive,
            gate: Shared::default(),
            expected: Shared::default(),
            targets: Shared::default(),
            wishes: Shared::default(),
            watched: Shared::new((Arc::default(), Instant::now())),
            exporter: Shared::default(),
            snapshot: Shared::default(),

            notices,
            attach_errors: AtomicU64::new(0),
            ended: Shared::new([Ended::Exit, Ended::Oom].map(|why| (why, 0)).into()),
            stopping: AtomicBool::new(false),
        }
    }

    pub fn interval(&self) -> Duration {
        self.settings.tracing.interval
    }

    pub fn targets(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().clone()
    }

    /// The traces that are not finished.
    pub fn running(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().iter().filter(|target| target.session().is_some()).cloned().collect()
    }

    pub fn target(&self, pid: u32) -> Option<Arc<Traced>> {
        self.targets.lock().iter().find(|target| target.identity.pid == pid).cloned()
    }

    pub fn watched(&self) -> Arc<[Seen]> {
        self.watched.lock().0.clone()
    }

    /// False if watching has stalled.
    pub fn is_healthy(&self) -> bool {
        self.watched.lock().1.elapsed() < Duration::from_secs(60) + 2 * self.interval()
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }
}
