//! Starts and ends traces.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tracing::{info, warn};

use super::{
    daemon::Daemon,
    listing::Origin,
    log::PROMISED,
    traced::Traced,
    watch::{Identity, Seen},
};
use crate::{
    model::Ended,
    session::{Options, Session, Size, Tracer},
    units::printable,
};

/// How many finished traces keep their reports in memory.
const MAX_KEPT: usize = 32;
/// How long the kernel programs and their tables stay loaded with nothing to trace.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Gate {
    /// Started when first needed, so that watching takes no privileges.
    tracer: Option<Tracer>,
    last_used: Option<Instant>,
}

#[derive(Clone)]
pub enum Wish {
    /// Also after an exec.
    Trace(Origin, Options),
    LeaveAlone,
}

impl Daemon {
    pub fn tracer(&self, gate: &mut Gate) -> Result<Tracer> {
        gate.last_used = Some(Instant::now());
        if let Some(tracer) = &gate.tracer {
            return Ok(tracer.clone());
        }
        let notices = self.notices.clone();
        let tracer = Tracer::start(Size::Large, move |notice| drop(notices.send(notice)))?;
        let selection = self.settings.selection.clone();
        let tracer = tracer.following_only(move |pid| {
            Identity::of(pid).and_then(Seen::read).is_some_and(|seen| selection.may_pick(&seen))
        });
        Ok(gate.tracer.insert(tracer).clone())
    }

    /// Returns whether it did unload.
    pub fn unload_if_idle(&self) -> bool {
        let long_ago = |at: Option<Instant>| at.is_some_and(|at| at.elapsed() > LINGER);
        let idle = || self.targets().iter().all(|target| long_ago(target.state.lock().finished));
        if !idle() {
            return false;
        }
        let mut gate = self.gate.lock();
        long_ago(gate.last_used) && idle() && gate.tracer.take().is_some()
    }

    /// Attaches at the user's request. With no options, any running trace of the process will do.
    pub fn attach_now(&self, pid: u32, options: Option<Options>) -> Result<Arc<Traced>> {
        let mut gate = self.gate.lock();
        let target = match self.tracing(pid) {
            Some((target, session)) => {
                ensure!(
                    options.is_none_or(|options| options == *session.options()),
                    "process {pid} is already traced with other options; run `memleak detach \
                     {pid}` first"
                );
                target.state.lock().origin = Origin::Attach;
                target
            }
            None => {
                let options = options.as_ref().unwrap_or(&self.settings.tracing);
                self.attach(&mut gate, identify(pid)?, Origin::Attach, options)?
            }
        };
        if let Some(entry) = target.roster_entry() {
            self.wishes.lock().insert(entry.identity, Wish::Trace(entry.origin, entry.options));
        }
        self.write_roster();
        Ok(target)
    }

    /// Attaches of the daemon's own accord, unless the user has got there first.
    pub fn pick(&self, identity: Identity, origin: Origin, options: &Options) -> Result<()> {
        let mut gate = self.gate.lock();
        // In this order, because a detach records its wish before it ends the trace.
        let followed = gate.tracer.as_ref().is_some_and(|tracer| tracer.traces(identity.pid));
        if !followed && self.tracing(identity.pid).is_none() && !self.is_left_alone(identity) {
            self.attach(&mut gate, identity, origin, options)?;
            self.write_roster();
        }
        Ok(())
    }

    pub fn is_left_alone(&self, identity: Identity) -> bool {
        matches!(self.wishes.lock().get(&identity), Some(Wish::LeaveAlone))
    }

    /// Takes on a session that the tracer announced, if it began by itself for a forked child.
    pub fn adopt(&self, session: Arc<Session>) {
        let expected =
            || self.expected.lock().extract_if(.., |it| Arc::ptr_eq(it, &session)).count() > 0;
        // The gate is avoided where it can be: a stream of attaches would starve this thread.
        if expected() {
            return;
        }
        let _gate = self.gate.lock();
        if expected() {
            return;
        }
        let pid = session.pid();
        let identity = Identity::of(pid).unwrap_or(Identity { pid, started: 0 });
        if self.is_left_alone(identity) {
            return session.detach(Ended::Signal);
        }
        // After an exec, the notice of the new program comes before the old one's end.
        if let Some(earlier) = self.target(pid) {
            self.end(&earlier, Ended::Signal);
        }
        if let Err(error) = self.has_room() {
            warn!(pid, "not following a child: {error}");
            session.detach(Ended::Signal);
        } else {
            self.admit(identity, Origin::Fork, session);
            self.write_roster();
        }
    }

    /// Takes the probes out if they are still in, and keeps and saves the last report.
    pub fn end(&self, target: &Traced, why: Ended) {
        let _ending = target.ending.lock();
        let Some(session) = target.session() else { return };
        session.detach(why);
        target.finish();
        let ended = session.ended().unwrap_or(why);
        drop(session);
        *self.ended.lock().entry(ended).or_default() += 1;
        self.archive.save(target);
        self.forget_oldest();
        self.write_roster();
        self.publish();
        let (pid, gist) = (target.identity.pid, target.gist());
        info!(
            comm = &*printable(&target.latest().comm),
            ended = ended.as_str(),
            verdict = gist.verdict.as_str(),
            function = gist.function.as_deref().map(printable).as_deref(),
            report = gist.saved_as,
            "stopped tracing {pid}"
        );
    }

    pub fn has_room(&self) -> Result<()> {
        ensure!(!self.is_stopping(), "the daemon is shutting down");
        let most = self.settings.max_traced;
        if self.running().len() >= most {
            self.finish_ended();
        }
        ensure!(
            self.running().len() < most,
            "the limit of {most} traced processes is reached; detach one, or raise --max-traced"
        );
        Ok(())
    }

    /// Finishes the traces whose processes have exited or run another program.
    pub fn finish_ended(&self) {
        for target in self.running() {
            if let Some(why) = target.session().and_then(|session| session.ended()) {
                self.end(&target, why);
            }
        }
    }

    /// The trace that has probes in `pid`. One that has just lost them is finished on the way.
    fn tracing(&self, pid: u32) -> Option<(Arc<Traced>, Arc<Session>)> {
        let target = self.target(pid)?;
        let session = target.session()?;
        if let Some(why) = session.ended() {
            self.end(&target, why);
            return None;
        }
        Some((target, session))
    }

    fn attach(
        &self,
        gate: &mut Gate,
        identity: Identity,
        origin: Origin,
        options: &Options,
    ) -> Result<Arc<Traced>> {
        let pid = identity.pid;
        ensure!(pid != std::process::id(), "process {pid} is the daemon itself");
        self.has_room()?;
        ensure!(identity.is_running(), "process {pid} has exited");
        let tracer = self.tracer(gate).context("the daemon cannot trace");
        let session = tracer.and_then(|tracer| tracer.attach(pid, options)).inspect_err(|_| {
            self.attach_errors.fetch_add(1, Ordering::Relaxed);
        })?;
        self.expected.lock().push(session.clone());
        if let Some(earlier) = self.archive.resume(identity) {
            session.warn(earlier.gap());
        }
        Ok(self.admit(identity, origin, session))
    }

    fn admit(&self, identity: Identity, origin: Origin, session: Arc<Session>) -> Arc<Traced> {
        let target = Arc::new(Traced::new(identity, origin, session));
        let mut targets = self.targets.lock();
        targets.retain(|earlier| earlier.identity.pid != identity.pid);
        targets.push(target.clone());
        drop(targets);
        self.publish();
        let report = target.latest();
        info!(target: PROMISED, comm = &*printable(&report.comm), ?origin, "attached to {}", report.pid);
        target
    }

    /// Reports with a finding are the last to go.
    fn forget_oldest(&self) {
        let mut targets = self.targets.lock();
        let rank = |(at, target): (usize, &Arc<Traced>)| {
            let finished = target.state.lock().finished?;
            let gist = target.gist();
            Some((gist.leaking_sites > 0 || gist.ended == Some(Ended::Oom), finished, at))
        };
        let kept: Vec<_> = targets.iter().enumerate().filter_map(rank).collect();
        // The newest stays in any case, since the user may be about to ask for it.
        let newest = kept.iter().map(|(_, finished, _)| *finished).max();
        let least = kept.iter().filter(|(_, finished, _)| Some(*finished) != newest).min();
        if let Some((.., at)) = least.filter(|_| kept.len() > MAX_KEPT) {
            targets.remove(*at);
        }
    }
}

pub fn identify(pid: u32) -> Result<Identity> {
    Identity::of(pid).with_context(|| format!("no such process: {pid}"))
}
