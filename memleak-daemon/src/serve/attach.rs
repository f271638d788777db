//! Starts traces.

use std::sync::{Arc, atomic::Ordering};

use anyhow::{Context, Result, ensure};
use tracing::{info, warn};

use super::{
    daemon::{Daemon, Wish},
    ending::{end, finish_ended},
    gate::Gate,
    listing::Origin,
    log::PROMISED,
    traced::Traced,
    watch::Identity,
};
use crate::{
    model::Ended,
    session::{Options, Session},
    units::printable,
};

/// Attaches at the user's request. With no options, any running trace of the process will do.
pub fn attach_now(daemon: &Daemon, pid: u32, options: Option<Options>) -> Result<Arc<Traced>> {
    let mut gate = daemon.gate.lock();
    let target = match tracing(daemon, pid) {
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
            let options = options.as_ref().unwrap_or(&daemon.options);
            attach(daemon, &mut gate, identify(pid)?, Origin::Attach, options)?
        }
    };
    if let Some(entry) = target.roster_entry() {
        daemon.wishes.lock().insert(entry.identity, Wish::Trace(entry.origin, entry.options));
    }
    daemon.write_roster();
    Ok(target)
}

/// Attaches of the daemon's own accord, unless the user has got there first.
pub fn pick(daemon: &Daemon, identity: Identity, origin: Origin, options: &Options) -> Result<()> {
    let mut gate = daemon.gate.lock();
    // In this order, because a detach records its wish before it ends the trace.
    let followed = gate.traces(identity.pid);
    if !followed && tracing(daemon, identity.pid).is_none() && !daemon.is_left_alone(identity) {
        attach(daemon, &mut gate, identity, origin, options)?;
        daemon.write_roster();
    }
    Ok(())
}

/// Takes on a session that the tracer announced, if it began by itself for a forked child.
pub fn adopt(daemon: &Daemon, session: Arc<Session>) {
    let expected =
        || daemon.expected.lock().extract_if(.., |it| Arc::ptr_eq(it, &session)).count() > 0;
    // The gate is avoided where it can be: a stream of attaches would starve this thread.
    if expected() {
        return;
    }
    let _gate = daemon.gate.lock();
    if expected() {
        return;
    }
    let pid = session.pid();
    let identity = Identity::of(pid).unwrap_or(Identity { pid, started: 0 });
    if daemon.is_left_alone(identity) {
        return session.detach(Ended::Signal);
    }
    // After an exec, the notice of the new program comes before the old one's end.
    if let Some(earlier) = daemon.target(pid) {
        end(daemon, &earlier, Ended::Signal);
    }
    if let Err(error) = has_room(daemon) {
        warn!(pid, "not following a child: {error}");
        session.detach(Ended::Signal);
    } else {
        admit(daemon, identity, Origin::Fork, session);
        daemon.write_roster();
    }
}

pub fn has_room(daemon: &Daemon) -> Result<()> {
    ensure!(!daemon.is_stopping(), "the daemon is shutting down");
    let most = daemon.settings.max_traced;
    if daemon.running().len() >= most {
        finish_ended(daemon);
    }
    ensure!(
        daemon.running().len() < most,
        "the limit of {most} traced processes is reached; detach one, or raise --max-traced"
    );
    Ok(())
}

/// The trace that has probes in `pid`. One that has just lost them is finished on the way.
fn tracing(daemon: &Daemon, pid: u32) -> Option<(Arc<Traced>, Arc<Session>)> {
    let target = daemon.target(pid)?;
    let session = target.session()?;
    if let Some(why) = session.ended() {
        end(daemon, &target, why);
        return None;
    }
    Some((target, session))
}

fn attach(
    daemon: &Daemon,
    gate: &mut Gate,
    identity: Identity,
    origin: Origin,
    options: &Options,
) -> Result<Arc<Traced>> {
    let pid = identity.pid;
    ensure!(pid != std::process::id(), "process {pid} is the daemon itself");
    has_room(daemon)?;
    ensure!(identity.is_running(), "process {pid} has exited");
    let tracer = gate.tracer().context("the daemon cannot trace");
    let session = tracer.and_then(|tracer| tracer.attach(pid, options)).inspect_err(|_| {
        daemon.attach_errors.fetch_add(1, Ordering::Relaxed);
    })?;
    daemon.expected.lock().push(session.clone());
    if let Some(earlier) = daemon.archive.resume(identity) {
        session.warn(earlier.gap());
    }
    Ok(admit(daemon, identity, origin, session))
}

fn admit(
    daemon: &Daemon,
    identity: Identity,
    origin: Origin,
    session: Arc<Session>,
) -> Arc<Traced> {
    let target = Arc::new(Traced::new(identity, origin, session));
    let mut targets = daemon.targets.lock();
    let earlier = targets.extract_if(.., |earlier| earlier.identity.pid == identity.pid).last();
    targets.push(target.clone());
    drop(targets);
    daemon.publish();
    earlier.iter().for_each(|earlier| daemon.archive.save_or_mourn(earlier));
    let report = target.latest();
    info!(target: PROMISED, comm = &*printable(&report.comm), ?origin, "attached to {}", report.pid);
    target
}

pub fn identify(pid: u32) -> Result<Identity> {
    Identity::of(pid).with_context(|| format!("no such process: {pid}"))
}
