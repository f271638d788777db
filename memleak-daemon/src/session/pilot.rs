//! Moves a session's probes in and out under its budget.

use std::{os::fd::AsFd, sync::Arc, time::Duration};

use anyhow::Result;
use memleak_common::{Group, STRIPES};
use nix::poll::{PollFd, PollFlags, ppoll};

use super::{
    aiming::Aiming, births::Births, closers::Closers, floor::Place, handle::Session, inbox::Item,
    looks, prints, priority,
};
use crate::{
    aim::Turn,
    awake::{self, Duty},
    books::Entry,
    probe::{self, AIMED_COST, Change, Governor, LANES, Manner, Parallelism, Queue},
    target::queue_times,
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
    session: &'a Arc<Session>,
    /// Held under a budget, which only this thread can keep.
    duty: Option<Duty>,
    /// By [`Group`]. The heap's answers for every group's cost; mappings may take half of it.
    governors: Option<[Governor; 2]>,
    /// Under a budget, it takes turns with the other processes on its allocator.
    place: Option<Place>,
    aiming: Aiming<'a>,
    births: Births<'a>,
    closers: Closers,
    spent: [[u64; STRIPES]; Group::ALL.len()],
    parallelism: Parallelism,
    queue: Queue,
    /// When each group last came out, while it is out.
    closed_at: [Option<u64>; 2],
    /// What closing each group cost, beyond the counters.
    uncounted: [u64; Group::ALL.len()],
    anchor_checked: u64,
    anchor_was_lost: bool,
}

impl<'a> Pilot<'a> {
    /// Puts the probes in.
    pub fn take_off(session: &'a Arc<Session>) -> Result<Self> {
        let duty = session.options().budget.map(|_| Duty::begin()).transpose()?;
        session.probes.open(Group::Mappings)?;
        session.probes.open(Group::Heap)?;
        let now = probe::now();
        let governor =
            |rate| Governor::new(rate, session.probes.has_slow_links(), now, fastrand::u64(..));
        let governors = session
            .options()
            .probe_budget()
            .map(|budget| [1.0, 0.5].map(|share| governor(share * SPENT_ON_HITS * budget)));
        let rate = SPENT_ON_HITS * session.options().probe_budget().unwrap_or(1.0);
        let place =
            governors.as_ref().map(|_| session.seat.core.floor.join(session.probes.library()));
        place.as_ref().inspect(|place| _ = place.enter(now, false));
        Ok(Self {
            session,
            duty,
            place,
            governors,
            aiming: Aiming::new(session, rate),
            births: Births::new(session, rate),
            closers: Closers::default(),
            spent: [[0; STRIPES]; Group::ALL.len()],
            parallelism: Parallelism::default(),
            queue: Queue::default(),
            closed_at: [None; 2],
            uncounted: [0; Group::ALL.len()],
            anchor_checked: now,
            anchor_was_lost: false,
        })
    }

    /// Returns when the process exits or the session is told to stop.
    pub fn fly(&mut self) -> Result<()> {
        let session = self.session;
        self.go_first();
        loop {
            let cold = Some(&self.aiming.cold_governor).filter(|_| self.aiming.has_cold());
            let births = Some(&self.births.governor).filter(|_| self.births.is_hunting());
            let governors = self.governors.iter().flatten().chain(cold).chain(births);
            let patience = governors.map(Governor::patience).min().unwrap_or(IDLE);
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
            self.aiming.attend(changes[Group::Cold as usize], &mut self.closers);
            for (group, change) in Group::OF_ENTRIES.into_iter().zip(changes) {
                match change {
                    Some(Change::Close) => self.close(group),
                    Some(Change::Open) => self.take_turn(group)?,
                    None => {}
                }
            }
            self.uncounted[Group::Births as usize] +=
                self.births.attend(changes[Group::Births as usize], &mut self.closers);
            self.make_way();
            self.check_anchor()?;
            self.mind_stops()?;
        }
    }

    /// Returns once the aimed probes are out, and all links that were closing are closed.
    pub fn stand_down(&mut self) {
        self.aiming.drop_cold(&mut self.closers);
        self.uncounted[Group::Births as usize] += self.births.close(&mut self.closers);
        self.aiming.close(0.0, &mut self.closers);
        self.closers.wait();
    }

    fn make_way(&mut self) {
        if let Some(([governor, _], place)) = self.governors.as_mut().zip(self.place.as_ref())
            && governor.is_in()
            && !place.stays(probe::now())
        {
            governor.close(0.0);
            self.close(Group::Heap);
        }
    }

    /// Before the terminal stops memleak, the probes come out. The governors put them back.
    fn mind_stops(&mut self) -> Result<()> {
        let Some(duty) = &mut self.duty else { return Ok(()) };
        duty.attend();
        if awake::stop_is_wanted() {
            for group in Group::OF_ENTRIES {
                if self
                    .governors
                    .as_mut()
                    .and_then(|both| both[group as usize].close(0.0))
                    .is_some()
                {
                    self.close(group);
                }
            }
            self.stand_down();
            self.duty = None;
            self.duty = Some(Duty::begin()?);
        }
        Ok(())
    }

    /// Reads what the probes have cost since the last call, and asks the governors.
    fn measure(&mut self) -> [Option<Change>; Group::ALL.len()] {
        let (session, now) = (self.session, probe::now());
        let others = session.seat.core.sessions().saturating_sub(1) as u64;
        let crowd = CROWD[usize::from(session.seat.target().sample_interval.get() != 0)];
        self.parallelism.update(now, || session.process.processor_time());
        let is_shared = others > 0 && self.governors.is_some();
        let queue =
            if is_shared { self.queue.factor(now, || queue_times(session.pid())) } else { 1.0 };
        let groups = [Group::Heap, Group::Mappings, Group::Cold, Group::Births];
        let [heap, mappings, cold, births] = groups.map(|group| {
            let mut lost = [0; STRIPES];
            let is_aimed = group >= Group::Cold
                || group == Group::Heap && self.aiming.turn().is_some_and(|it| it != Turn::Glance);
            let absent =
                self.place.as_ref().filter(|_| group != Group::Mappings).map_or(0, Place::absent);
            let others = others.saturating_sub(absent as u64);
            let cost = queue * (crowd + others) as f64 / crowd as f64
                * if is_aimed { AIMED_COST } else { 1.0 };
            for (stripe, total) in session.seat.tables().spent(session.seat.slot, group).enumerate()
            {
                let before = &mut self.spent[group as usize][stripe];
                // Threads that share a stripe can set it back.
                lost[stripe] = (total.saturating_sub(*before) as f64 * cost) as u64;
                *before = total;
            }
            let uncounted = std::mem::take(&mut self.uncounted[group as usize]);
            self.parallelism.lanes(lost).map(|lost| lost + uncounted)
        });
        let lasting = std::array::from_fn(|lane| cold[lane] + births[lane]);
        let all = std::array::from_fn(|lane| heap[lane] + mappings[lane] + lasting[lane]);
        let (meter, elapsed) = (&mut session.status.lock().meter, now - session.status.started);
        meter.note_aim(elapsed, self.aiming.turn(), self.aiming.has_cold());
        meter.advance(elapsed, &all, self.closed_at[Group::Heap as usize].is_none());
        if self.closed_at[Group::Mappings as usize].is_some() {
            meter.gaps.mappings = Some(elapsed);
        }
        let for_births = self.births.governor.step(now, &lasting);
        let Some([for_heap, for_mappings]) = &mut self.governors else {
            return [None, None, None, for_births];
        };
        if meter.in_windows && for_heap.is_calm() && for_mappings.is_calm() {
            meter.in_windows = false;
            session.seat.target().all_frees.set(0);
        }
        let for_cold = &mut self.aiming.cold_governor;
        [
            for_heap.step(now, &all),
            for_mappings.step(now, &mappings),
            for_cold.step(now, &cold),
            for_births,
        ]
    }

    fn close(&mut self, group: Group) {
        let session = self.session;
        let cost = self.governors.as_ref().map_or(0.0, |both| both[group as usize].spent());
        let covered = (group == Group::Heap).then(|| self.aiming.close(cost, &mut self.closers));
        self.place.iter().filter(|_| group == Group::Heap).for_each(Place::leave);
        let Some(links) = session.probes.take_links(group) else { return };
        self.closed_at[group as usize] = Some(probe::now());
        session.status.lock().meter.in_windows = true;
        if covered.is_some() {
            session.seat.target().record_until.set(0);
        }
        // Perf-event links go on trapping as they close, and that time is to be paid for.
        let mut links = Some(links);
        if let Some(links) = links.take_if(|_| !session.probes.has_slow_links()) {
            self.closers.start(group, move || drop(links));
        }
        if let Some(covered) = covered {
            let session = session.clone();
            self.closers.read(move || {
                covered.inspect(|&covered| looks::cover(&session, covered));
                prints::take(&session);
            });
        }
        if let Some((links, governors)) = links.zip(self.governors.as_ref()) {
            self.uncounted[group as usize] =
                governors[group as usize].uncounted(links.close().as_nanos() as u64);
        }
    }

    /// Opens the window that is due, or has the governor wait for it.
    fn take_turn(&mut self, group: Group) -> Result<()> {
        let state = self.session.status.lock();
        let (glances, is_hunting) = (state.glances, state.orders.is_some());
        drop(state);
        let place = self.place.as_ref().filter(|_| group == Group::Heap);
        let has_place = place.is_none_or(|place| place.enter(probe::now(), is_hunting));
        let turn = match group {
            _ if !has_place || self.closers.is_behind() => Err(Closers::SOON),
            Group::Heap => self.aiming.next(&mut self.closers, glances),
            _ => Ok(Turn::Glance),
        };
        let turn = match turn {
            Ok(Turn::Glance) if self.closers.is_busy(group) => Err(Closers::SOON),
            turn => turn,
        };
        let Some(governor) = self.governors.as_mut().map(|both| &mut both[group as usize]) else {
            return Ok(());
        };
        let Ok(turn) = turn.map_err(|wait| governor.put_off(wait)) else {
            place.filter(|_| has_place).inspect(|place| place.leave());
            return Ok(());
        };
        if group == Group::Heap {
            governor.set_manner(match turn {
                Turn::Glance if glances => Manner::Glance,
                Turn::Glance => Manner::Whole,
                _ => Manner::Aimed,
            });
            self.aiming.open(turn)?;
        }
        let sample = governor.sample();
        if turn == Turn::Glance {
            return self.open(group, sample);
        }
        governor.opened(probe::now());
        Ok(())
    }

    fn open(&mut self, group: Group, sample: u64) -> Result<()> {
        let session = self.session;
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
