//! The state that the daemon's threads share.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc::Sender,
    },
    time::{Duration, Instant},
};

use tracing::error;

use super::{
    archive::Archive,
    gate::Gate,
    metrics::{Exporter, Figures},
    overview,
    select::Selection,
    services::Services,
    settings::{Config, Settings},
    shared::Shared,
    snapshot::Snapshot,
    traced::Traced,
};
use crate::{
    model::{
        Ended, SCHEMA,
        fate::now,
        listing::{Listed, Listing, Origin},
        service::Service,
    },
    session::{Notice, Options, Session},
    watch::{Identity, Seen},
};

/// A trace that the tracer itself had to stop is begun again after this long.
const AFTER_FAULT: Duration = Duration::from_secs(60);

/// One scan at a time, since each can take more memory than the rest of the daemon.
pub static SCAN_TURN: Shared<()> = Shared::new(());

#[derive(Clone)]
pub enum Wish {
    /// Also after an exec.
    Trace(Origin, Options),
    /// `--auto` may still count its heap.
    NoProbes,
    LeaveAlone,
}

pub struct Daemon {
    pub settings: Settings,
    /// How to trace, unless `memleak attach` says otherwise.
    pub options: Options,
    pub selection: Selection,
    pub archive: Archive,
    /// Held while attaching, so that no process is attached twice.
    pub gate: Shared<Gate>,
    /// If the kernel programs last failed to load: the warning, and when.
    pub no_probes: Shared<Option<(String, Instant)>>,
    /// Sessions begun here whose notices are still to come. Any other notice is of a forked child.
    pub expected: Shared<Vec<Arc<Session>>>,
    /// Traces and counts, running and kept, oldest first. At most one has any PID.
    pub targets: Shared<Vec<Arc<Traced>>>,
    /// What the user last asked for each process. It outranks the selectors.
    pub wishes: Shared<HashMap<Identity, Wish>>,
    /// The latest pass over all processes, by PID, and when it was made.
    pub watched: Shared<(Arc<[Seen]>, Instant)>,
    pub services: Shared<Services>,
    /// Their latest reports.
    pooled: Shared<Arc<[Service]>>,
    exporter: Shared<Exporter>,
    snapshot: Shared<Arc<Snapshot>>,

    pub attach_errors: AtomicU64,
    pub ended: Shared<BTreeMap<Ended, u64>>,
    stopping: AtomicBool,
    started_at: f64,
    socket: Option<String>,
}

impl Daemon {
    /// `socket` is its own, unless commands find that by themselves.
    pub fn new(
        config: Config,
        archive: Archive,
        socket: Option<String>,
        notices: Sender<Notice>,
    ) -> Self {
        let selection = Selection::of(&config.settings);
        Self {
            options: config.options(),
            settings: config.settings,
            archive,
            gate: Shared::new(Gate::new(notices, selection.clone())),
            services: Shared::new(Services::new(&selection)),
            pooled: Shared::default(),
            selection,
            no_probes: Shared::default(),
            expected: Shared::default(),
            targets: Shared::default(),
            wishes: Shared::default(),
            watched: Shared::new((Arc::default(), Instant::now())),
            exporter: Shared::default(),
            snapshot: Shared::default(),

            attach_errors: AtomicU64::new(0),
            ended: Shared::new([Ended::Exit, Ended::Oom].map(|why| (why, 0)).into()),
            stopping: AtomicBool::new(false),
            started_at: now(),
            socket,
        }
    }

    pub fn interval(&self) -> Duration {
        self.settings.interval
    }

    pub fn targets(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().clone()
    }

    /// The traces and counts that are not finished.
    pub fn active(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().iter().filter(|target| target.is_active()).cloned().collect()
    }

    /// Those, and the finished traces whose censuses go on.
    pub fn present(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().iter().filter(|target| target.is_watched()).cloned().collect()
    }

    /// Those that have probes.
    pub fn running(&self) -> Vec<Arc<Traced>> {
        self.targets.lock().iter().filter(|target| target.session().is_some()).cloned().collect()
    }

    /// Those, and while there are no probes, the counts that stand in for traces.
    pub fn placed(&self) -> Vec<Arc<Traced>> {
        let (mut all, is_unprobed) = (self.targets(), self.unprobed().is_some());
        all.retain(|target| target.session().is_some() || is_unprobed && target.stands_in());
        all
    }

    /// What is missing, why, and the remedy, if there can be no probes.
    pub fn unprobed(&self) -> Option<String> {
        self.no_probes.lock().as_ref().map(|(warning, _)| warning.clone())
    }

    pub fn target(&self, pid: u32) -> Option<Arc<Traced>> {
        self.targets.lock().iter().find(|target| target.identity.pid == pid).cloned()
    }

    pub fn watched(&self) -> Arc<[Seen]> {
        self.watched.lock().0.clone()
    }

    pub fn pooled(&self) -> Arc<[Service]> {
        self.pooled.lock().clone()
    }

    /// Pools the targets' latest reports. Returns whether there is any service, or was.
    pub fn pool(&self) -> bool {
        let targets = self.targets();
        let services = &mut self.services.lock();
        let pooled: Arc<[_]> = services.refresh(&targets).into();
        !std::mem::replace(&mut *self.pooled.lock(), pooled.clone()).is_empty()
            || !pooled.is_empty()
    }

    pub fn refuses_probes(&self, identity: Identity) -> bool {
        matches!(self.wishes.lock().get(&identity), Some(Wish::NoProbes | Wish::LeaveAlone))
    }

    pub fn is_left_alone(&self, identity: Identity) -> bool {
        matches!(self.wishes.lock().get(&identity), Some(Wish::LeaveAlone))
    }

    pub fn has_faulted(&self, identity: Identity) -> bool {
        let last = self.target(identity.pid).filter(|last| last.identity == identity);
        last.is_some_and(|last| last.was_cut_short(AFTER_FAULT))
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    pub fn publish(&self) {
        let mut exporter = self.exporter.lock();
        let (targets, watched, ended) = (self.targets(), self.watched(), self.ended.lock().clone());
        let figures = Figures {
            targets: &targets,
            watched: &watched,
            services: &self.pooled(),
            ended,
            attach_errors: self.attach_errors.load(Ordering::Relaxed),
            is_unprobed: self.unprobed().is_some(),
            can_save: self.archive.trouble().is_none(),
        };
        match exporter.render(&figures, &self.settings) {
            Ok(text) => {
                let snapshot = Arc::new(Snapshot::new(text));
                let _old = std::mem::replace(&mut *self.snapshot.lock(), snapshot);
            }
            Err(error) => error!("cannot render the metrics: {error}"),
        }
    }

    pub fn listing(&self) -> Listing {
        let (targets, services) = (self.targets(), self.pooled());
        let mut processes = overview::processes(&targets, &self.watched());
        let mut saved = self.archive.saved();
        saved.retain(|head| {
            let is_it = |it: &Listed| it.pid == head.pid && it.started_at == Some(head.started_at);
            !processes.iter().any(is_it)
        });
        processes.iter_mut().for_each(|process| {
            process.service = overview::service_of(&services, process.pid).map(|it| it.name.clone())
        });
        Listing {
            schema: SCHEMA,
            interval_seconds: self.interval().as_secs_f64(),
            warnings: self.archive.trouble().into_iter().chain(self.unprobed()).collect(),
            processes,
            services: services
                .iter()
                .map(|it| Service { pools: Vec::new(), ..it.clone() })
                .collect(),
            started_at: self.started_at,
            socket: self.socket.clone(),
            state_dir: self.archive.dir(),
            saved,
        }
    }

    pub fn write_roster(&self) {
        self.archive
            .write_roster(|| self.targets().iter().filter_map(|it| it.roster_entry()).collect());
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
