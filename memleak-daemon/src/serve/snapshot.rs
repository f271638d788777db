//! What readers see: made from the latest reports, without troubling the tracer.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use axum::body::Bytes;
use tracing::error;

use super::{
    daemon::{Daemon, Shared},
    listing::{Listed, Listing},
    traced::Traced,
    watch::Seen,
};
use crate::model::SCHEMA;

/// A route, and the PID that it was asked about.
pub type Resource = (&'static str, Option<u32>);
type Body = Result<Bytes, String>;

#[derive(Default)]
pub struct Snapshot {
    pub metrics: Bytes,
    bodies: Shared<HashMap<Resource, Arc<OnceLock<Body>>>>,
}

impl Snapshot {
    /// Renders each resource once, so that more clients cost no more time or memory.
    pub fn body(&self, of: Resource, render: impl FnOnce() -> anyhow::Result<Vec<u8>>) -> Body {
        let cell = self.bodies.lock().entry(of).or_default().clone();
        cell.get_or_init(|| render().map(Bytes::from).map_err(|error| error.to_string())).clone()
    }
}

impl Daemon {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    pub fn publish(&self) {
        let mut exporter = self.exporter.lock();
        match exporter.render(self) {
            Ok(text) => {
                let snapshot = Arc::new(Snapshot { metrics: text.into(), ..Snapshot::default() });
                let _old = std::mem::replace(&mut *self.snapshot.lock(), snapshot);
            }
            Err(error) => error!("cannot render the metrics: {error}"),
        }
    }

    pub fn listing(&self) -> Listing {
        let (targets, watched) = (self.targets(), self.watched());
        let mut processes: Vec<_> = targets.iter().map(|target| listed(target, &watched)).collect();
        let untraced = |seen: &&Seen| targets.iter().all(|target| target.identity != seen.identity);
        processes.extend(watched.iter().filter(untraced).map(|seen| seen.listed.clone()));
        processes.sort_by_cached_key(|process| {
            let growth = process.resident_growth_bytes_per_second.filter(|_| process.growing);
            let rank = (growth.map(|rate| rate as i64), process.anonymous_bytes);
            Reverse((process.traced(), process.trace.is_some(), rank))
        });
        Listing {
            schema: SCHEMA,
            interval_seconds: self.interval().as_secs_f64(),
            warnings: self.archive.trouble().into_iter().collect(),
            processes,
        }
    }
}

/// A target's line in the listing. `watched` is in order of PID.
pub fn listed(target: &Traced, watched: &[Seen]) -> Listed {
    let gist = target.gist();
    let seen = match Seen::find(watched, target.identity) {
        Some(seen) if gist.ended.is_none() || target.identity.is_running() => Some(seen.clone()),
        // It started or ended since the last pass.
        _ => Seen::read(target.identity),
    };
    let listed = seen.map(|seen| seen.listed).unwrap_or_else(|| {
        let report = target.latest();
        let (comm, executable) = (report.comm.clone(), report.executable.clone());
        Listed { pid: report.pid, comm, executable, ..Listed::default() }
    });
    Listed { trace: Some(gist), ..listed }
}
