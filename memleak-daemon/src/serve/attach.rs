//! Starts traces, and takes on counts.

use std::sync::{Arc, atomic::Ordering};

use anyhow::{Context, Error, Result, anyhow, ensure};
use tracing::{info, warn};

use super::{
    daemon::{Daemon, Wish},
    ending::{Why, end, finish_ended},
    gate::Gate,
    log::PROMISED,
    traced::Traced,
    unprobed,
};
use crate::{
    model::{Ended, listing::Origin},
    service::{Counter, Source},
    session::{Options, Session},
    units::printable,
    watch::Identity,
};

/// Attaches at the user's request. With no options, any running trace of the process will do.
pub fn attach_now(daemon: &Daemon, pid: u32, options: Option<Options>) -> Result<Arc<Traced>> {
    let mut gate = daemon.gate.lock();
    let target = match tracing(daemon, pid) {
        Some(target) => {
            ensure!(
                options.is_none_or(|options| Some(options) == target.options()),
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
    if !followed && tracing(daemon, identity.pid).is_none() && !daemon.refuses_probes(identity) {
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
    if daemon.refuses_probes(identity) {
        return session.detach(Ended::Signal);
    }
    // After an exec, the notice of the new program comes before the old one's end.
    if let Some(earlier) = daemon.target(pid) {
        end(daemon, &earlier, Why::Replaced);
    }
    if let Err(error) = has_room(daemon) {
        warn!(pid, "not following a child: {error}");
        session.detach(Ended::Signal);
    } else {
        admit(daemon, Traced::new(identity, Origin::Fork, Source::Probes(session), None));
        daemon.write_roster();
    }
}

/// Takes on a count that has had its first census, unless probes have got there first.
pub fn admit_counted(daemon: &Daemon, identity: Identity, counter: Counter) {
    let _gate = daemon.gate.lock();
    let earlier = daemon.target(identity.pid);
    let is_taken = earlier.as_ref().is_some_and(|target| target.is_watched());
    if is_taken || daemon.is_left_alone(identity) || daemon.is_stopping() {
        return;
    }
    daemon.unprobed().into_iter().for_each(|warning| counter.warn(warning));
    match earlier.filter(|it| it.is_of(identity) && !it.latest().census_only) {
        // Its lines are worth more than a report of the count alone.
        Some(trace) => {
            trace.set_sequel(Some(counter));
            info!(
                comm = &*printable(&trace.latest().comm),
                "counting the heap of {}", identity.pid
            );
        }
        None => {
            let source = Source::Count(counter.into());
            admit(daemon, Traced::new(identity, Origin::Auto, source, None));
        }
    }
}

pub fn has_room(daemon: &Daemon) -> Result<()> {
    ensure!(!daemon.is_stopping(), "the daemon is shutting down");
    let most = daemon.settings.max_traced;
    if daemon.placed().len() >= most {
        finish_ended(daemon);
    }
    ensure!(
        daemon.placed().len() < most,
        "the limit of {most} traced processes is reached; detach one, or raise --max-traced"
    );
    Ok(())
}

/// The trace that has probes in `pid`. One that has just lost them is finished on the way.
fn tracing(daemon: &Daemon, pid: u32) -> Option<Arc<Traced>> {
    let target = daemon.target(pid)?;
    let session = target.session()?;
    if let Some(why) = session.ended() {
        end(daemon, &target, Why::Itself(why));
        return None;
    }
    Some(target)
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
    if !daemon.placed().iter().any(|it| it.identity == identity && it.stands_in()) {
        has_room(daemon)?;
    }
    ensure!(identity.is_running(), "process {pid} has exited");
    let failed = |_: &Error| _ = daemon.attach_errors.fetch_add(1, Ordering::Relaxed);
    // Only a user's request is worth another try at loading.
    let tracer = match daemon.unprobed().filter(|_| origin != Origin::Attach) {
        Some(warning) => Err(anyhow!(warning)),
        None => unprobed::load(daemon, gate),
    };
    // `--auto` has its own places for counts.
    if tracer.is_err() && options.census && origin != Origin::Auto {
        return stand_in(daemon, identity, origin, options).inspect_err(failed);
    }
    let earlier = daemon.target(pid);
    let same = earlier.as_ref().filter(|it| it.is_of(identity));
    let observer = same.filter(|_| options.census).and_then(|it| it.observer());
    let joined = observer.is_some();
    let tracer = tracer.context("the daemon cannot trace");
    let session =
        tracer.and_then(|tracer| tracer.attach(pid, options, observer)).inspect_err(failed)?;
    daemon.expected.lock().push(session.clone());
    if let Some(earlier) = daemon.archive.resume(identity) {
        session.warn(earlier.gap());
    }
    let is_present = |it: &&Arc<Traced>| it.is_watched() || it.latest().heap.is_none();
    let recalled =
        same.filter(is_present).map(|it| it.latest()).filter(|it| !it.findings.is_empty());
    let target = Traced::new(identity, origin, Source::Probes(session), recalled);
    match earlier {
        Some(count) if joined && count.is_active() => {
            let _ending = count.ending.lock();
            count.finish(Ended::Duration, |_| None);
            // The trace's report holds all that the count's did, and replaces its file.
            let mut earlier = count.state.lock();
            (target.state.lock().saved, earlier.unsaved_at) = (earlier.saved.take(), None);
        }
        Some(trace) if joined => {
            // Only now, so that its findings are never out of sight.
            let target = admit(daemon, target);
            trace.set_sequel(None);
            return Ok(target);
        }
        Some(earlier) => end(daemon, &earlier, Why::Replaced),
        None => {}
    }
    Ok(admit(daemon, target))
}

/// Has a count take the place of a trace. One that is under way goes on.
fn stand_in(
    daemon: &Daemon,
    identity: Identity,
    origin: Origin,
    options: &Options,
) -> Result<Arc<Traced>> {
    let assign = |target: &Traced| {
        let mut state = target.state.lock();
        (state.origin, state.in_place_of) = (origin, Some(options.clone()));
    };
    let earlier = daemon.target(identity.pid);
    if let Some(count) = earlier.clone().filter(|it| it.is_active() && it.is_of(identity)) {
        assign(&count);
        return Ok(count);
    }
    let counter = unprobed::count(daemon, identity, options)?;
    earlier.inspect(|earlier| end(daemon, earlier, Why::Replaced));
    let target = Traced::new(identity, origin, Source::Count(counter.into()), None);
    assign(&target);
    Ok(admit(daemon, target))
}

fn admit(daemon: &Daemon, target: Traced) -> Arc<Traced> {
    let (identity, origin, target) = (target.identity, target.origin(), Arc::new(target));
    let mut targets = daemon.targets.lock();
    let earlier = targets.extract_if(.., |earlier| earlier.identity.pid == identity.pid).last();
    targets.push(target.clone());
    drop(targets);
    daemon.publish();
    earlier.iter().for_each(|earlier| daemon.archive.save_or_mourn(earlier));
    let report = target.latest();
    let comm = &*printable(&report.comm);
    if report.census_only {
        info!(comm, "counting the heap of {}", report.pid);
    } else {
        info!(target: PROMISED, comm, ?origin, "attached to {}", report.pid);
    }
    target
}

pub fn identify(pid: u32) -> Result<Identity> {
    Identity::of(pid).with_context(|| format!("no such process: {pid}"))
}
