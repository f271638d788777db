//! Joins what watching and tracing know of each process.

use std::{cmp::Reverse, sync::Arc};

use super::traced::Traced;
use crate::{
    model::{
        listing::{Census, Listed},
        service::Service,
    },
    watch::Seen,
};

/// Every process, in the listing's order.
pub fn processes(targets: &[Arc<Traced>], watched: &[Seen]) -> Vec<Listed> {
    let mut processes: Vec<_> = targets.iter().map(|target| listed(target, watched)).collect();
    let untraced = |seen: &&Seen| targets.iter().all(|target| target.identity != seen.identity);
    processes.extend(watched.iter().filter(untraced).map(|seen| seen.listed.clone()));
    processes.sort_by_cached_key(|process| {
        let growth = process.resident_growth_bytes_per_second.filter(|_| process.growing);
        let rank = (growth.map(|rate| rate as i64), process.anonymous_bytes);
        Reverse((process.traced(), process.has_report(), rank))
    });
    processes
}

/// The first service that has a process.
pub fn service_of(services: &[Service], pid: u32) -> Option<&Service> {
    services.iter().find(|it| it.pids.binary_search(&pid).is_ok())
}

/// A target's line in the listing. `watched` is in order of PID.
pub fn listed(target: &Traced, watched: &[Seen]) -> Listed {
    let (gist, report) = (target.gist(), target.latest());
    let seen = match Seen::find(watched, target.identity) {
        Some(seen) if gist.ended.is_none() || target.identity.is_running() => Some(seen.clone()),
        // It started or ended since the last pass.
        _ => Seen::read(target.identity),
    };
    let listed = seen.map(|seen| seen.listed).unwrap_or_else(|| {
        let (comm, executable) = (report.comm.clone(), report.executable.clone());
        Listed { pid: report.pid, comm, executable, ..Listed::default() }
    });
    let census = Census::of(&report, gist.has_baseline);
    Listed { trace: (!report.census_only).then_some(gist), census, ..listed }
}
