//! Moves a session's probes in and out under its budget.

use std::{os::fd::AsFd, thread, time::Duration};

use anyhow::Result;
use memleak_common::{Group, STRIPES};
use nix::poll::{PollFd, PollFlags, ppoll};

use super::{handle::Session, inbox::Item, prints, priority};
use crate::{
    awake::{self, Duty},
    books::Entry,
    probe::{self, Change, Governor, LANES, Links, Parallelism},
};

/// The share of the budget that is spent on hits. The rest covers the patching of code.
const SPENT_ON_HITS: f64 = 0.7;
/// The kernel asks every traced process's link about each hit in a shared library. By the
/// benchmark, this many of them double the cost of a call: one that is recorded, and one that isn't.
const CROWD: [u64; 2] = [17, 9];
const IDLE: u64 = 250_000_000;
/// How long the thread that the links name must have been gone: in an exit, the rest soon follow.
const ANCHOR_GRACE: u64 = 50_000_000;
const UNSEEN: &str = "some calls went unseen when a thread that the probes were tied to exited";

pub(super) struct Pilot<'a> {
    session: &'a Session,
    /// Held under a budget, which only this thread can keep.
    duty: Option<Duty>,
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
    /// Puts the probes in.
    pub fn take_off(session: &'a Session) -> Result<Self> {
        let duty = session.options().budget.map(|_| Duty::begin()).transpose()?;
        session.probes.open(Group::Mappings)?;
        session.probes.open(Group::Heap)?;
        let now = probe::now();
        let governor =
            |rate| Governor::new(rate, session.probes.has_slow_links(), now, fastrand::u64(..));
        let governors = session
            .options()
            .budget
            .map(|budget| [1.0, 0.5].map(|share| governor(share * SPENT_ON_HITS * budget)));
        Ok(Self {
            session,
            duty,
            governors,
            spent: [[0; STRIPES]; 2],
            parallelism: Parallelism::default(),
            closed_at: [None; 2],
            uncounted: [0; 2],
            anchor_checked: now,
            anchor_was_lost: false,
        })
    }

    /// Returns when the process exits or the session is told to stop.
    pub fn fly(&mut self) -> Result<()> {
        let session = self.session;
        self.go_first();
        loop {
            let patience =
                self.governors.iter().flatten().map(Governor::patience).min().unwrap_or(IDLE);
            let patience = if self.anchor_was_lost { patience.min(ANCHOR_GRACE) } else { patience };
            let mut waits = [session.process.exit_fd(), session.status.bell.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let over = ppoll(&mut waits, Some(Duration::from_nanos(patience).into()), None)
                .is_ok_and(|ready| ready > 0);
            let changes = self.measure();
            if over {
                if session.probes.anchor_is_lost()
                    && session.probes.are_lost()
                    && !session.process.image_is_gone()
                {
                    session.warn(UNSEEN.into());
                    session.status.lock().meter.ended_blind = true;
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
            self.mind_stops()?;
        }
    }

    /// Before the terminal stops memleak, the probes come out. The governors put them back.
    fn mind_stops(&mut self) -> Result<()> {
        let Some(duty) = &mut self.duty else { return Ok(()) };
        duty.attend();
        if awake::stop_is_wanted() {
            for &group in Group::ALL {
                if self
                    .governors
                    .as_mut()
                    .and_then(|both| both[group as usize].close(0.0))
                    .is_some()
                {
                    self.close(group);
                }
            }
            self.duty = None;
            self.duty = Some(Duty::begin()?);
        }
        Ok(())
    }

    /// Reads what the probes have cost since the last call, and asks the governors.
    fn measure(&mut self) -> [Option<Change>; 2] {
        let (session, now) = (self.session, probe::now());
        let others = session.seat.core.sessions().saturating_sub(1) as u64;
        let crowd = CROWD[usize::from(session.seat.target().sample_interval.get() != 0)];
        self.parallelism.update(now, || session.process.processor_time());
        let [heap, mappings] = [Group::Heap, Group::Mappings].map(|group| {
            let mut lost = [0; STRIPES];
            for (stripe, total) in session.seat.tables().spent(session.seat.slot, group).enumerate()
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
        let (meter, elapsed) = (&mut session.status.lock().meter, now - session.status.started);
        meter.advance(elapsed, &both, self.closed_at[Group::Heap as usize].is_none());
        if self.closed_at[Group::Mappings as usize].is_some() {
            meter.gaps.mappings = Some(elapsed);
        }
        let Some([for_heap, for_mappings]) = &mut self.governors else { return [None; 2] };
        if meter.in_windows && for_heap.is_calm() && for_mappings.is_calm() {
            meter.in_windows = false;
            session.seat.target().all_frees.set(0);
        }
        [for_heap.step(now, &both), for_mappings.step(now, &mappings)]
    }

    fn close(&mut self, group: Group) {
        let session = self.session;
        self.closed_at[group as usize] = Some(probe::now());
        if group == Group::Heap {
            session.seat.target().record_until.set(0);
        }
        let links = session.probes.take_links(group);
        session.status.lock().meter.in_windows = true;
        let closing = thread::scope(|scope| {
            // A block must be read before it can be freed unseen, so this can't wait for the close.
            if group == Group::Heap {
                let _ = thread::Builder::new().spawn_scoped(scope, || {
                    priority::take_turns();
                    prints::take(session);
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
            session.seat.tables().forget_calls(session.seat.slot);
        }
        session.probes.open(group)?;
        let now = probe::now();
        session.status.lock().meter.advance(
            now - session.status.started,
            &[0; LANES],
            self.closed_at[Group::Heap as usize].is_none(),
        );
        let closed_at = self.closed_at[group as usize].take().unwrap_or(now);
        if group == Group::Heap {
            let weight = 1.0 + (now - closed_at) as f64 / sample.max(1) as f64;
            let until = now + sample - session.status.started;
            session.inbox.post(Item::Entry(Entry::WindowOpened { until, weight }));
            session.seat.target().all_frees.set(1);
            session.seat.target().record_until.set(u64::MAX);
        } else {
            session.status.lock().code_unwatched = true;
        }
        if let Some(governors) = &mut self.governors {
            governors[group as usize].set_slow_links(session.probes.has_slow_links());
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
        let lost = session.probes.anchor_is_lost();
        self.anchor_checked = now;
        if std::mem::replace(&mut self.anchor_was_lost, lost) && lost {
            priority::take_turns();
            let had_gap = session.probes.are_lost();
            session.probes.move_anchor()?;
            self.governors
                .iter_mut()
                .flatten()
                .for_each(|it| it.set_slow_links(session.probes.has_slow_links()));
            if had_gap {
                session.warn(UNSEEN.into());
                session.status.lock().meter.gaps.heap = Some(now - session.status.started);
                prints::take(session);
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
