//! A session's life: its threads start, its probes go in, and in the end they come out again.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Context, Result, anyhow, ensure};
use memleak_common::Group;

use super::{
    clerk,
    counting::Counting,
    handle::Session,
    host::{Host, Notice},
    inbox::{Code, Item},
    keeper,
    options::Origin,
    pilot::Pilot,
    priority,
};
use crate::{
    books::Entry, model::Ended, own_heap, patience::Pulse, probe::shares_the_kernels_pids,
    stack::LEAST_WALK, target::Survey,
};

/// The longest from the OOM killer's choice to the victim's exit.
const LONGEST_KILL: u64 = 10_000_000_000;

#[derive(Debug)]
pub(super) struct Execed;

impl fmt::Display for Execed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it called exec while memleak was attaching; try again")
    }
}

/// The keeper's pulse, and the message that it sends when its work is done.
type Keeper = (Pulse, mpsc::Receiver<()>);

/// Returns once the probes are live, or have failed and been cleared away.
pub(super) fn start(
    session: &Arc<Session>,
    survey: &Arc<Survey>,
    host: Arc<dyn Host>,
) -> Result<()> {
    if shares_the_kernels_pids() {
        session.seat.target().tgid.set(session.pid().into());
        let _ = session.seat.core.kernel.set_slot(session.pid(), Some(session.seat.slot));
    }
    session.sample_memory(false);
    let ((ready, result), own) = (mpsc::channel(), session.clone());
    let spawned = clerk::start(session).and_then(|()| session.adopt(survey)).and_then(|()| {
        // The first stack is to have an interpreter's frames too.
        session.inbox.post(Item::Code(Code::Expected));
        session.settle();
        Ok(thread::Builder::new().name("pilot".into()).spawn(move || run(&own, &host, &ready))?)
    });
    spawned.inspect_err(|_| release(session))?;
    result.recv().context("the tracing thread failed")?
}

fn run(session: &Arc<Session>, host: &Arc<dyn Host>, ready: &mpsc::Sender<Result<()>>) {
    let (pilot, keeper) = match take_off(session, host) {
        Ok(crew) => crew,
        Err(error) => {
            drop(Group::OF_ENTRIES.map(|group| session.probes.take_links(group)));
            release(session);
            return drop(ready.send(Err(error)));
        }
    };
    host.notify(Notice::Attached(session.clone()));
    let _ = ready.send(Ok(()));
    // The probes must come out whatever happens.
    let mut pilot = AssertUnwindSafe(pilot);
    let flown = catch_unwind(AssertUnwindSafe(|| pilot.fly()));
    let flown = flown.unwrap_or_else(|_| Err(anyhow!("an internal error")));
    if let Some(error) = flown.err().filter(|_| session.process.live_thread().is_some()) {
        session.status.give_up(format_args!("{error:#}"));
    }
    session.stop(Ended::Exit);
    let why = land(session, &mut pilot, keeper);
    drop(pilot);
    let fate = session.process.fate(why);
    session.status.lock().fate = fate;
    if why == Ended::Exec && session.terms.origin == Origin::Followed {
        host.follow(session.pid(), session);
    }
    session.status.set_ended(why);
    host.notify(Notice::Ended);
    own_heap::trim();
}

fn take_off<'a>(session: &'a Arc<Session>, host: &Arc<dyn Host>) -> Result<(Pilot<'a>, Keeper)> {
    let target = session.seat.target();
    target.depth.set(u64::from(session.options().depth).max(LEAST_WALK as u64));
    target.sample_interval.set(session.status.lock().meter.sample_interval());
    target.record_until.set(u64::MAX);
    session.sampler.iter().try_for_each(|sampler| sampler.start(&session.seat))?;
    let pilot = Pilot::take_off(session)?;
    ensure!(!session.process.image_is_gone(), Execed);
    target.active.set(1);
    let ((done, finished), own, host) = (mpsc::channel(), session.clone(), host.clone());
    let keeper = thread::Builder::new().name("keeper".into()).spawn(move || {
        keeper::run(&own, &*host);
        let _ = done.send(());
    })?;
    priority::hasten();
    Ok((pilot, (Pulse::of(&keeper), finished)))
}

/// Returns why the session has ended.
fn land(session: &Session, pilot: &mut Pilot, (keeper, finished): Keeper) -> Ended {
    session.seat.target().active.set(0);
    let links = Group::OF_ENTRIES.map(|group| session.probes.take_links(group));
    thread::scope(|scope| {
        for links in links {
            drop(thread::Builder::new().spawn_scoped(scope, || drop(links)));
        }
        pilot.stand_down();
        priority::take_turns();
        if !matches!(keeper.receive(&finished), Ok(Some(()))) {
            session.warn("an error stopped the trend; verdicts may be out of date".into());
        }
    });
    release(session);
    session.notes.census.get().into_iter().for_each(Counting::finish);
    let why = session.status.lock().stop.map_or(Ended::Exit, |(why, _)| why);
    if why == Ended::Exit && was_oom_killed(session) { Ended::Oom } else { why }
}

/// Closes the books, and gives up the seat. The links must be closed.
fn release(session: &Session) {
    session.settle();
    let saw_all = session.status.lock().meter.saw_every_block();
    session.enter(&Entry::Closed { saw_all });
    session.sampler.iter().for_each(|sampler| sampler.stop(&session.seat));
    session.seat.leave();
    session.inbox.close();
}

fn was_oom_killed(session: &Session) -> bool {
    let victims = session.seat.core.reader().victims();
    session.status.lock().exits.iter().any(|exit| {
        let is_it = |&(task, at): &(u64, u64)| {
            (task == exit.address || task == u64::from(exit.tid))
                && at.abs_diff(exit.size) < LONGEST_KILL
        };
        victims.iter().any(is_it)
    })
}
