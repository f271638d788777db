//! Ends traces, and lets go of what they leave.

use std::sync::Arc;

use tracing::info;

use super::{daemon::Daemon, gate::LINGER, traced::Traced};
use crate::{
    model::{Cause, Ended, listing::Census},
    units::printable,
};

/// How many finished traces keep their reports in memory.
const MAX_KEPT: usize = 32;

/// Takes the probes out if they are still in, and keeps and saves the last report.
pub fn end(daemon: &Daemon, target: &Arc<Traced>, why: Ended) {
    let _ending = target.ending.lock();
    if !target.is_active() {
        return;
    }
    target.session().iter().for_each(|session| session.detach(why));
    target.finish(why);
    let report = target.latest();
    let ended = report.ended.unwrap_or(why);
    if !report.census_only {
        *daemon.ended.lock().entry(ended).or_default() += 1;
    }
    daemon.archive.save(target);
    forget_oldest(daemon);
    daemon.write_roster();
    daemon.publish();
    let (pid, gist) = (target.identity.pid, target.gist());
    let kind = Census::of(&report, false).and_then(|census| census.kind);
    info!(
        comm = &*printable(&report.comm),
        ended = ended.as_str(),
        verdict = gist.verdict.as_str(),
        function = gist.function.as_deref().map(printable).as_deref(),
        "type" = kind.as_deref().map(printable).as_deref(),
        cause = report.cause.map(Cause::as_str),
        report = gist.saved_as,
        "stopped {} {pid}",
        if report.census_only { "counting" } else { "tracing" }
    );
}

/// Finishes the traces whose processes have exited or run another program.
pub fn finish_ended(daemon: &Daemon) {
    for target in daemon.active() {
        if let Some(why) = target.ended() {
            end(daemon, &target, why);
        }
    }
}

/// Ends a trace, and leaves it for the next daemon to take up. A count is only ended.
pub fn hand_over(daemon: &Daemon, target: &Arc<Traced>) {
    let Some(mut entry) = target.roster_entry() else { return end(daemon, target, Ended::Signal) };
    daemon.archive.bequeath(entry.clone());
    end(daemon, target, Ended::Signal);
    entry.saved = target.state.lock().saved.clone();
    daemon.archive.bequeath(entry);
}

/// Returns whether it did unload the kernel programs.
pub fn unload_if_idle(daemon: &Daemon) -> bool {
    let long_over = |target: &Arc<Traced>| {
        target.latest().census_only
            || target.state.lock().finished.is_some_and(|at| at.elapsed() > LINGER)
    };
    let idle = || daemon.targets().iter().all(long_over);
    if !idle() {
        return false;
    }
    let mut gate = daemon.gate.lock();
    idle() && gate.unload()
}

/// Reports with a finding are the last to go.
fn forget_oldest(daemon: &Daemon) {
    let mut targets = daemon.targets.lock();
    let rank = |(at, target): (usize, &Arc<Traced>)| {
        let finished = target.state.lock().finished?;
        Some((target.has_leak() || target.latest().ended == Some(Ended::Oom), finished, at))
    };
    let kept: Vec<_> = targets.iter().enumerate().filter_map(rank).collect();
    // The newest stays in any case, since the user may be about to ask for it.
    let newest = kept.iter().map(|(_, finished, _)| *finished).max();
    let least = kept.iter().filter(|(_, finished, _)| Some(*finished) != newest).min();
    if let Some((.., at)) = least.filter(|_| kept.len() > MAX_KEPT) {
        let forgotten = targets.remove(*at);
        drop(targets);
        daemon.archive.save_or_mourn(&forgotten);
    }
}
