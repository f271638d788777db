//! Ends traces, and lets go of what they leave.

use std::sync::Arc;

use tracing::info;

use super::{
    daemon::Daemon,
    gate::LINGER,
    store::is_evidence,
    traced::{CLEARING, Traced},
};
use crate::{
    model::{Cause, Ended, Process, Verdict, listing::Census},
    service::Counter,
    units::printable,
    watch::Seen,
};

/// How many finished traces keep their reports in memory.
const MAX_KEPT: usize = 32;

/// Why a trace or a count is ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// The process, or the tracer, ended it.
    Itself(Ended),
    Asked,
    Shutdown,
    Replaced,
    Verdict,
    Rests,
    TimeUp,
    /// A process that grows faster needs its place.
    Outpaced,
}

impl Why {
    fn ended(self) -> Ended {
        match self {
            Self::Itself(ended) => ended,
            Self::Asked | Self::Shutdown | Self::Replaced => Ended::Signal,
            Self::Verdict | Self::Rests | Self::TimeUp | Self::Outpaced => Ended::Duration,
        }
    }

    fn words(self, report: &Process) -> String {
        let words = match self {
            Self::Itself(_) => "tracing failed",
            Self::Asked => "a user asked",
            Self::Shutdown => "the daemon is stopping",
            Self::Replaced => "a new trace begins",
            Self::Verdict => "it has its verdict",
            Self::Rests => "it has stopped growing",
            Self::TimeUp => "its time is up",
            Self::Outpaced => "another process grows faster",
        };
        report.fate().map_or(words.to_owned(), |fate| format!("it {}", fate.words()))
    }
}

/// Takes the probes out if they are still in, and keeps and saves the last report. Censuses go on
/// after a trace of a process that grows.
pub fn end(daemon: &Daemon, target: &Arc<Traced>, why: Why) {
    let _ending = target.ending.lock();
    if !target.is_active() {
        // Any other reason was meant for the trace, which something else has ended meanwhile.
        if matches!(why, Why::Asked | Why::Shutdown | Why::Replaced) {
            end_sequel(daemon, target, why);
        }
        return;
    }
    let observer = target.session().and_then(|session| session.observer());
    target.session().iter().for_each(|session| session.detach(why.ended()));
    target.finish(why.ended(), |report| {
        let matters = report.trend.verdict <= Verdict::Suspect || is_growing(daemon, target);
        let goes_on =
            matters && !report.has_exited() && !matches!(why, Why::Shutdown | Why::Replaced);
        Counter::resume(target.process.clone(), observer.filter(|_| goes_on)?, daemon.interval())
            .ok()
    });
    let report = target.latest();
    if !report.census_only {
        *daemon.ended.lock().entry(report.ended.unwrap_or(why.ended())).or_default() += 1;
    }
    daemon.archive.save(target);
    forget_oldest(daemon);
    daemon.write_roster();
    daemon.publish();
    log(target, if report.census_only { "counting" } else { "tracing" }, why);
}

fn end_sequel(daemon: &Daemon, target: &Arc<Traced>, why: Why) {
    if !target.has_sequel() {
        return;
    }
    target.set_sequel(None);
    if target.latest().has_exited() || target.has_leak() {
        save_again(daemon, target);
    }
    daemon.publish();
    log(target, "counting", why);
}

/// A leak that has stopped keeps the saved report that shows it.
fn save_again(daemon: &Daemon, target: &Arc<Traced>) {
    let has_leak = target.has_leak();
    target.state.lock().saved.take_if(|(name, _)| !has_leak && is_evidence(name));
    daemon.archive.save(target);
}

fn log(target: &Traced, work: &str, why: Why) {
    let (report, gist) = (target.latest(), target.gist());
    let kind = Census::of(&report, false).and_then(|census| census.kind);
    info!(
        comm = &*printable(&report.comm),
        verdict = gist.verdict.as_str(),
        function = gist.function.as_deref().map(printable).as_deref(),
        "type" = kind.as_deref().map(printable).as_deref(),
        cause = report.cause.map(Cause::as_str),
        report = gist.saved_as,
        "stopped {work} {}: {}",
        target.identity.pid,
        why.words(&report)
    );
}

fn is_growing(daemon: &Daemon, target: &Traced) -> bool {
    Seen::find(&daemon.watched(), target.identity).is_some_and(|seen| seen.listed.growing)
}

/// Finishes the traces whose processes have exited or run another program, and the censuses that
/// have seen a finished trace's growth stop.
pub fn finish_ended(daemon: &Daemon) {
    for target in daemon.targets() {
        let sequel = target.counter().filter(|_| !target.is_active()).and_then(|it| it.report());
        let rests = |count: &Process| {
            count.duration_seconds >= (CLEARING * daemon.interval()).as_secs_f64()
                && target.latest().trend.verdict > Verdict::Suspect
                && !is_growing(daemon, &target)
        };
        if let Some(ended) = target.ended() {
            end(daemon, &target, Why::Itself(ended));
        } else if let Some(count) = sequel.filter(|count| count.ended.is_some() || rests(count)) {
            let _ending = target.ending.lock();
            end_sequel(daemon, &target, count.ended.map_or(Why::Rests, Why::Itself));
        } else if target.note_fate() {
            save_again(daemon, &target);
            daemon.publish();
        }
    }
}

/// Ends a trace, and leaves it for the next daemon to take up. A count is only ended.
pub fn hand_over(daemon: &Daemon, target: &Arc<Traced>) {
    let Some(mut entry) = target.roster_entry() else { return end(daemon, target, Why::Shutdown) };
    daemon.archive.bequeath(entry.clone());
    end(daemon, target, Why::Shutdown);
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

/// Reports that censuses keep up are the last to go, and then those with a finding.
fn forget_oldest(daemon: &Daemon) {
    let mut targets = daemon.targets.lock();
    let rank = |(at, target): (usize, &Arc<Traced>)| {
        let finished = target.state.lock().finished?;
        let was_killed = target.latest().fate().is_some_and(|fate| fate.how == Ended::Oom);
        Some(((target.has_sequel(), target.has_leak() || was_killed), finished, at))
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
