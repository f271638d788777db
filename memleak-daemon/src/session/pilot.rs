//! Moves a session's probes in and out under its budget, and ends the session.

use std::{
    os::fd::AsFd,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use memleak_common::{Group, STRIPES};
use nix::poll::{PollFd, PollFlags, ppoll};

use super::{
    Notice, Session, Tracer,
    books::LEAST_WALK,
    keeper, lock, priority,
    tracer::{Execed, Origin},
};
use crate::{
    model::Ended,
    own_heap,
    probe::{self, Change, Governor, LANES, Links, Parallelism},
    target::{Survey, survey},
};

/// The share of the budget that is spent on hits. The rest covers the patching of code.
const SPENT_ON_HITS: f64 = 0.7;
/// The kernel asks every traced process's link about each hit in a shared library. By the
/// benchmark, this many of them double the cost of a call: one that is recorded, and one that isn't.
const CROWD: [u64; 2] = [17, 9];
const IDLE: u64 = 250_000_000;
/// How long the thread that the links name must have been gone: in an exit, the rest soon follow.
const ANCHOR_GRACE: u64 = 50_000_000;
/// The longest from the OOM killer's choice to the victim's exit.
const LONGEST_KILL: u64 = 10_000_000_000;
const UNSEEN: &str = "some calls went unseen when a thread that the probes were tied to exited";

/// Returns once the probes are live, or have failed and been cleared away.
pub(super) fn start(session: &Arc<Session>, survey: &Survey) -> Result<()> {
    let (ready, result) = mpsc::channel();
    let own = session.clone();
    let spawned = session.adopt(survey).and_then(|()| {
        Ok(thread::Builder::new().name("pilot".into()).spawn(move || run(&own, &ready))?)
    });
    spawned.inspect_err(|_| release(session))?;
    result.recv().context("the tracing thread failed")?
}

fn run(session: &Arc<Session>, ready: &mpsc::Sender<Result<()>>) {
    let keeper = match take_off(session) {
        Ok(keeper) => keeper,
        Err(error) => {
            drop([Group::Heap, Group::Mappings].map(|group| session.take_links(group)));
            release(session);
            return drop(ready.send(Err(error)));
        }
    };
    (session.core.notify)(Notice::Attached(session.clone()));
    let _ = ready.send(Ok(()));
    // The probes must come out whatever happens.
    let flown = catch_unwind(AssertUnwindSafe(|| Pilot::new(session).fly()));
    let flown = flown.unwrap_or_else(|_| Err(anyhow!("an internal error")));
    if let Err(error) = flown
        .or_else(|error| if session.process.live_thread().is_some() { Err(error) } else { Ok(()) })
    {
        session.give_up(format_args!("{error:#}"));
    }
    session.stop(Ended::Exit);
    land(session, keeper);
}

fn take_off(session: &Arc<Session>) -> Result<thread::JoinHandle<()>> {
    let target = session.target();
    target.depth.set(u64::from(session.options().depth).max(LEAST_WALK as u64));
    target.sample_interval.set(session.state().meter.sample_interval());
    target.record_until.set(u64::MAX);
    session.open(Group::Mappings)?;
    session.open(Group::Heap)?;
    ensure!(!session.process.image_is_gone(), Execed);
    target.active.set(1);
    let own = session.clone();
    let keeper = thread::Builder::new().name("keeper".into()).spawn(move || keeper::run(&own))?;
    priority::hasten();
    Ok(keeper)
}

fn land(session: &Arc<Session>, keeper: thread::JoinHandle<()>) {
    session.target().active.set(0);
    let links = [Group::Heap, Group::Mappings].map(|group| session.take_links(group));
    thread::scope(|scope| {
        links
            .into_iter()
            .for_each(|links| drop(thread::Builder::new().spawn_scoped(scope, || drop(links))));
        priority::take_turns();
        if keeper.join().is_err() {
            session.warn("an internal error stopped the trend; verdicts may be out of date".into());
        }
        session.settle();
    });
    let mut why = session.state().stop.map_or(Ended::Exit, |(why, _)| why);
    if why == Ended::Exit && was_oom_killed(session) {
        why = Ended::Oom;
    }
    release(session);
    if why == Ended::Exec && session.origin == Origin::Followed {
        Tracer(session.core.clone()).follow(session.pid(), session);
    }
    session.set_ended(why);
    (session.core.notify)(Notice::Ended);
    own_heap::trim();
}

/// Gives up the slot. The links must be closed.
fn release(session: &Session) {
    session.settle();
    let _ = session.core.kernel.set_slot(session.target().tgid.get() as u32, None);
    let saw_all = session.state().meter.saw_all();
    let mut reader = lock(&session.core.reader);
    session.books().close(saw_all);
    reader.remove(session.slot());
}

fn was_oom_killed(session: &Session) -> bool {
    let victims: Vec<_> = lock(&session.core.reader).victims().collect();
    session.books().exits.iter().any(|exit| {
        let is_it = |&(task, at): &(u64, u64)| {
            (task == exit.address || task == u64::from(exit.tid))
                && at.abs_diff(exit.size) < LONGEST_KILL
        };
        victims.iter().any(is_it)
    })
}

struct Pilot<'a> {
    session: &'a Session,
    /// By [`Group`]. The heap's answers for both groups' cost; mappings may take half of it.
    governors: Option<[Governor; 2]>,
    spent: [[u64; STRIPES]; 2],
    parallelism: Parallelism,
    /// When each group last came out, while it is out.
    closed_at: [Option<u64>; 2],
    /// What closing each group cost, beyond the counters.
    uncounted: [u64; 2],
    anchor_checked: u64,
    anchor_was_lost: bool,
}

impl<'a> Pilot<'a> {
    fn new(session: &'a Session) -> Self {
        let now = probe::now();
        let governor = |rate| Governor::new(rate, session.has_slow_links(), now, fastrand::u64(..));
        let governors = session
            .options()
            .budget
            .map(|budget| [1.0, 0.5].map(|share| governor(share * SPENT_ON_HITS * budget)));
        Self {
            session,
            governors,
            spent: [[0; STRIPES]; 2],
            parallelism: Parallelism::default(),
            closed_at: [None; 2],
            uncounted: [0; 2],
            anchor_checked: now,
            anchor_was_lost: false,
        }
    }

    /// Returns when the process exits or the session is told to stop.
    fn fly(&mut self) -> Result<()> {
        let session = self.session;
        self.go_first();
        loop {
            let patience =
                self.governors.iter().flatten().map(Governor::patience).min().unwrap_or(IDLE);
            let patience = if self.anchor_was_lost { patience.min(ANCHOR_GRACE) } else { patience };
            let mut waits = [session.process.exit_fd(), session.bell.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let over = ppoll(&mut waits, Some(Duration::from_nanos(patience).into()), None)
                .is_ok_and(|ready| ready > 0);
            let changes = self.measure();
            if over {
                if session.anchor_is_lost()
                    && has_lost_probes(session)
                    && !session.process.image_is_gone()
                {
                    session.warn(UNSEEN.into());
                    session.state().meter.ended_blind = true;
                }
                return Ok(());
            }
            for (&group, change) in Group::ALL.iter().zip(changes) {
                match change {
                    Some(Change::Close) => self.close(group),
                    Some(Change::Open { sample }) => self.open(group, sample)?,
                    None => {}
                }
            }
            self.check_anchor()?;
        }
    }

    /// Reads what the probes have cost since the last call, and asks the governors.
    fn measure(&mut self) -> [Option<Change>; 2] {
        let (session, now) = (self.session, probe::now());
        let others = session.core.sessions.load(Relaxed).saturating_sub(1) as u64;
        let crowd = CROWD[usize::from(session.target().sample_interval.get() != 0)];
        self.parallelism.update(now, || session.process.processor_time());
        let [heap, mappings] = [Group::Heap, Group::Mappings].map(|group| {
            let mut lost = [0; STRIPES];
            for (stripe, total) in
                session.core.kernel.tables.spent(session.slot(), group).enumerate()
            {
                let before = &mut self.spent[group as usize][stripe];
                // Threads that share a stripe can set it back.
                lost[stripe] = total.saturating_sub(*before) * (crowd + others) / crowd;
                *before = total;
            }
            let uncounted = std::mem::take(&mut self.uncounted[group as usize]);
            self.parallelism.lanes(lost).map(|lost| lost + uncounted)
        });
        let both = std::array::from_fn(|lane| heap[lane] + mappings[lane]);
        let (meter, elapsed) = (&mut session.state().meter, now - session.started);
        meter.advance(elapsed, &both, self.closed_at[Group::Heap as usize].is_none());
        if self.closed_at[Group::Mappings as usize].is_some() {
            meter.mapping_gap = Some(elapsed);
        }
        let Some([for_heap, for_mappings]) = &mut self.governors else { return [None; 2] };
        if meter.in_windows && for_heap.is_calm() && for_mappings.is_calm() {
            meter.in_windows = false;
            session.target().all_frees.set(0);
        }
        [for_heap.step(now, &both), for_mappings.step(now, &mappings)]
    }

    fn close(&mut self, group: Group) {
        let session = self.session;
        self.closed_at[group as usize] = Some(probe::now());
        if group == Group::Heap {
            session.target().record_until.set(0);
        }
        let links = session.take_links(group);
        session.state().meter.in_windows = true;
        let closing = thread::scope(|scope| {
            // A block must be read before it can be freed unseen, so this can't wait for the close.
            if group == Group::Heap {
                let _ = thread::Builder::new().spawn_scoped(scope, || {
                    priority::take_turns();
                    session.take_fingerprints();
                });
            }
            links.map(Links::close).unwrap_or_default()
        });
        if let Some(governors) = &self.governors {
            self.uncounted[group as usize] =
                governors[group as usize].uncounted(closing.as_nanos() as u64);
        }
    }

    fn open(&mut self, group: Group, sample: u64) -> Result<()> {
        let session = self.session;
        if group == Group::Heap {
            session.core.kernel.tables.forget_calls(session.slot());
        }
        session.open(group)?;
        let now = probe::now();
        session.state().meter.advance(
            now - session.started,
            &[0; LANES],
            self.closed_at[Group::Heap as usize].is_none(),
        );
        let closed_at = self.closed_at[group as usize].take().unwrap_or(now);
        if group == Group::Heap {
            session
                .opening
                .begin(now + sample, 1.0 + (now - closed_at) as f64 / sample.max(1) as f64);
            session.target().all_frees.set(1);
            session.target().record_until.set(u64::MAX);
        } else {
            session.state().code_unwatched = true;
        }
        if let Some(governors) = &mut self.governors {
            governors[group as usize].set_slow_links(session.has_slow_links());
            governors[group as usize].opened(now);
        }
        Ok(())
    }

    /// Links go dead with the thread that they name.
    fn check_anchor(&mut self) -> Result<()> {
        let (session, now) = (self.session, probe::now());
        if now - self.anchor_checked < if self.anchor_was_lost { ANCHOR_GRACE } else { IDLE } {
            return Ok(());
        }
        let lost = session.anchor_is_lost();
        self.anchor_checked = now;
        if std::mem::replace(&mut self.anchor_was_lost, lost) && lost {
            priority::take_turns();
            let had_gap = has_lost_probes(session);
            session.move_anchor()?;
            self.governors
                .iter_mut()
                .flatten()
                .for_each(|it| it.set_slow_links(session.has_slow_links()));
            if had_gap {
                session.warn(UNSEEN.into());
                session.state().meter.heap_gap = Some(now - session.started);
                session.take_fingerprints();
            }
            self.go_first();
        }
        Ok(())
    }

    fn go_first(&self) {
        if self.governors.is_some() {
            priority::go_first();
        }
    }
}

/// Once their thread has exited, perf-event links stop at once. Others last until any link on the
/// same code closes, whoever's it is.
fn has_lost_probes(session: &Session) -> bool {
    session.has_slow_links() || survey(&session.process).unprobed
}
