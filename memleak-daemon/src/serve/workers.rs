//! The daemon's threads. All blocking work but the commands' happens on them.

use std::{
    sync::{Arc, mpsc::Receiver},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use nix::time::ClockId;

use super::{
    attach::adopt,
    daemon::Daemon,
    ending::{finish_ended, hand_over, unload_if_idle},
    steer::Steer,
};
use crate::{own_heap, session::Notice, watch::Watcher};

/// How soon a new process is noticed, and how fresh a cheap report is kept.
const GLANCE: Duration = Duration::from_secs(1);
/// How old a report may get, however long the interval.
const STALEST: Duration = Duration::from_secs(5);

pub struct Workers {
    daemon: Arc<Daemon>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    /// Returns once the machine has been looked at, and each `--pid` attached.
    pub fn start(daemon: &Arc<Daemon>, notices: Receiver<Notice>) -> Result<Self> {
        let mut workers = Self { daemon: daemon.clone(), threads: Vec::new() };
        let mut watcher = Watcher::new(daemon.interval(), daemon.settings.min_growth);
        *daemon.watched.lock() = (watcher.pass()?, Instant::now());
        daemon.publish();
        workers.repeat("save", move |daemon| save(daemon, &notices))?;
        let mut steer = Steer::start(daemon)?;
        workers.repeat("report", report)?;
        workers.repeat("watch", move |daemon| watch(daemon, &mut watcher, &mut steer))?;
        Ok(workers)
    }

    /// False after a thread has panicked.
    pub fn are_well(&self) -> bool {
        self.threads.iter().all(|thread| !thread.is_finished())
    }

    /// Calls `step` until the daemon stops. It returns how long to rest.
    fn repeat(
        &mut self,
        name: &str,
        mut step: impl FnMut(&Daemon) -> Duration + Send + 'static,
    ) -> Result<()> {
        let daemon = self.daemon.clone();
        self.threads.push(thread::Builder::new().name(name.to_owned()).spawn(move || {
            while !daemon.is_stopping() {
                let rest = step(&daemon);
                // A channel or lock inside the step may have used up the wake-up.
                if !daemon.is_stopping() {
                    thread::park_timeout(rest);
                }
            }
        })?);
        Ok(())
    }
}

impl Drop for Workers {
    /// Takes out every probe and saves every report.
    fn drop(&mut self) {
        let daemon = &*self.daemon;
        daemon.stop();
        self.threads.iter().for_each(|thread| thread.thread().unpark());
        // Waits out an attach that is under way.
        drop(daemon.gate.lock());
        // Side by side, since closing a probe takes a grace period.
        thread::scope(|scope| {
            for target in daemon.present() {
                scope.spawn(move || hand_over(daemon, &target));
            }
        });
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
        daemon.archive.settle();
        daemon.targets().iter().for_each(|target| daemon.archive.save_or_mourn(target));
        daemon.write_roster();
    }
}

fn watch(daemon: &Daemon, watcher: &mut Watcher, steer: &mut Steer) -> Duration {
    let selecting = !daemon.selection.is_empty() || !daemon.wishes.lock().is_empty();
    let selecting = selecting || !daemon.services.lock().is_empty();
    let due = watcher.until_pass().is_zero();
    if due || selecting {
        match if due { watcher.pass() } else { watcher.glance() } {
            Ok(watched) => *daemon.watched.lock() = (watched, Instant::now()),
            Err(error) => tracing::error!("{error:#}"),
        }
    }
    daemon.services.lock().meet(&daemon.watched(), &daemon.selection, &daemon.settings);
    if due {
        daemon.publish();
    }
    if due || selecting || steer.is_waiting() {
        steer.round(daemon, &daemon.watched());
    }
    watcher.until_pass().min(GLANCE)
}

/// Keeps the reports fresh: within an interval, unless that would take over a fifth of a core.
fn report(daemon: &Daemon) -> Duration {
    let worked = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default();
    let (began, before, targets) = (Instant::now(), worked(), daemon.present());
    for target in targets.iter().take_while(|_| !daemon.is_stopping()) {
        target.refresh();
    }
    if daemon.pool() || !targets.is_empty() {
        daemon.publish();
    }
    // A wait for one target's hung mount is no reason to leave the others' reports stale.
    let cost = began.elapsed().min(worked().saturating_sub(before));
    (200 * cost).max(GLANCE).min(daemon.interval()).min(STALEST).max(4 * cost)
}

/// Finishes traces as they end, and saves running ones.
fn save(daemon: &Daemon, notices: &Receiver<Notice>) -> Duration {
    let first = notices.recv_timeout(Duration::from_millis(200)).ok();
    let noticed = first.is_some();
    for notice in first.into_iter().chain(notices.try_iter().take(256)) {
        if let Notice::Attached(session) = notice {
            adopt(daemon, session);
        }
    }
    finish_ended(daemon);
    let mut saved = false;
    for target in daemon.active() {
        // A young trace is saved each time its age doubles, so that a crash loses at most half.
        let then = target.state.lock().age_at_save;
        let wait = then.max(daemon.interval()).min(daemon.settings.save_interval);
        if target.latest().duration_seconds >= (then + wait).as_secs_f64() {
            daemon.archive.save(&target);
            saved = true;
        }
    }
    for target in daemon.targets().iter().filter(|target| !target.is_active()) {
        let unsaved_at = target.state.lock().unsaved_at;
        if unsaved_at.is_some_and(|at| at.elapsed() > daemon.settings.save_interval) {
            daemon.archive.save(target);
            saved = true;
        }
    }
    if saved {
        daemon.write_roster();
    }
    if unload_if_idle(daemon) || noticed {
        own_heap::trim();
    }
    Duration::ZERO
}
