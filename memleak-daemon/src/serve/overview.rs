//! Joins what watching and tracing know of each process.

use std::{cmp::Reverse, sync::Arc};

use super::traced::Traced;
use crate::{
    model::{
        Process, Verdict,
        listing::{Census, Listed},
        service::Service,
    },
    watch::Seen,
};

const MOST_FINDINGS: usize = 5;
/// A report that says `stable` overrules the watch if it would have seen this many bytes of the
/// watch's growth. The watch's longer windows take hours to see that growth is over.
const OVERRULES: f64 = (1 << 20) as f64;

/// Every process, in the listing's order.
pub fn processes(targets: &[Arc<Traced>], watched: &[Seen]) -> Vec<Listed> {
    let mut processes: Vec<_> = targets.iter().map(|target| listed(target, watched)).collect();
    // After an exec the process is still there, and its report is of another program.
    let spoken_for = Vec::from_iter(
        targets
            .iter()
            .zip(&processes)
            .filter(|(it, row)| row.running || !it.identity.is_running())
            .map(|it| it.0.identity),
    );
    let others = watched.iter().filter(|seen| !spoken_for.contains(&seen.identity));
    processes.extend(others.map(|seen| seen.listed.clone()));
    processes.sort_by_cached_key(|process| {
        let growth = process.resident_growth_bytes_per_second.filter(|_| process.growing);
        let ended = process.fate.as_ref().map(|fate| fate.at as i64);
        let rank = (growth.map(|rate| rate as i64), ended, process.anonymous_bytes);
        let is_notable = process.has_report() || process.growing;
        Reverse((is_notable, process.running, process.traced(), process.has_report(), rank))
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
    // It may have started since the last pass.
    let seen =
        || Seen::find(watched, target.identity).cloned().or_else(|| Seen::read(target.identity));
    let mut listed =
        target.runs().then(seen).flatten().map(|seen| seen.listed).unwrap_or_else(|| {
            let (comm, executable) = (report.comm.clone(), report.executable.clone());
            Listed { pid: report.pid, comm, executable, fate: report.fate(), ..Listed::default() }
        });
    if listed.running && target.is_watched() {
        let recent_rate = Seen::find(watched, target.identity).and_then(|it| it.recent_rate);
        reconcile(&mut listed, &report, recent_rate);
    }
    Listed {
        census: Census::of(&report, gist.has_baseline),
        trace: (!report.census_only).then_some(gist),
        started_at: Some(report.started_at),
        counted_until: report.counted_until,
        counting: listed.running && target.counter().is_some(),
        findings: report.findings.iter().take(MOST_FINDINGS).cloned().collect(),
        ..listed
    }
}

/// A report of the present knows sooner than the watch that growth has begun, or is over.
fn reconcile(listed: &mut Listed, report: &Process, recent_rate: Option<f64>) {
    let seconds = report.counted_until.map_or(report.duration_seconds, |at| at - report.started_at);
    let Some(rate) = listed.resident_growth_bytes_per_second else { return };
    let is_flat = report.memory.time_to_limit_seconds.is_none();
    match report.trend.verdict {
        Verdict::Stable if is_flat && rate * seconds >= OVERRULES => {
            (listed.growing, listed.time_to_limit_seconds) = (false, None);
            listed.resident_growth_bytes_per_second = recent_rate;
        }
        Verdict::Leaking if listed.time_to_limit_seconds.is_none() => {
            listed.time_to_limit_seconds = report.memory.time_to_limit_seconds;
        }
        _ => {}
    }
}
