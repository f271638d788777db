//! The thread that does a session's slow chores, each in its turn.

mod ceiling;
mod children;
mod kin;
mod libraries;

use std::time::{Duration, Instant};

use children::Children;
use libraries::{HURRIED, Libraries};

pub(super) use libraries::look_for_allocators;

use super::{handle::Session, host::Host, looks, prints};
use crate::{books::Entry, model::Ended, pace::Pace, target::Mapping};

const PERIOD: Duration = Duration::from_millis(250);

pub(super) fn run(session: &Session, host: &dyn Host) {
    let start = Instant::now();
    let (mut next_tick, mut next_round) =
        (start + session.options().step_after(Duration::ZERO), start + PERIOD);
    let (mut libraries, mut children) = (Libraries::new(session), Children::new(session, host));
    let mut maps_reads = Pace::new(1000, Duration::from_secs(1));
    let mut examinations = Pace::new(200, Duration::from_secs(1));
    loop {
        let hurried = children.is_urgent() || libraries.is_urgent();
        let wait = next_tick.min(next_round).saturating_duration_since(Instant::now());
        let wait = if hurried { wait.min(HURRIED) } else { wait };
        let mut state = session.status.sleep(wait, |state| {
            state.stop.is_some() || !hurried && (state.forked || state.code_changed)
        });
        if state.stop.is_some() {
            break;
        }
        children.take_news(&mut state);
        libraries.take_news(&mut state);
        drop(state);

        children.attend();
        libraries.attend();
        if Instant::now() >= next_round {
            next_round = Instant::now() + PERIOD;
            round(session);
            libraries.warn_if_blind();
            children.find_unannounced();
            if has_mappings(session) || libraries.wants_maps() {
                maps_reads.run_if_due(|| check_mappings(session).map(|maps| libraries.check(maps)));
            }
        }
        if Instant::now() >= next_tick {
            next_tick =
                Instant::now().max(next_tick + session.options().step_after(start.elapsed()));
            tick(session);
            examinations.run_if_due(|| kin::examine(session));
        }
    }
    if has_mappings(session) {
        check_mappings(session);
    }
    session.sample_memory(true);
}

fn round(session: &Session) {
    let process = &session.process;
    // From inside a PID namespace, the tracepoint misses a process that hasn't hit a probe yet.
    if process.image_is_gone() && process.live_thread().is_some() {
        return session.stop(Ended::Exec);
    }
    if session.probes.has_slow_links() {
        session.seat.target().hits.iter().for_each(|hits| hits.set(hits.get() / 2));
    }
    session.settle();
    ceiling::hold(session);
    session.weigh();
    prints::check(session);
    looks::take(session);
}

fn tick(session: &Session) {
    if session.status.lock().held_at.is_some() {
        return;
    }
    session.settle();
    let lost_events = session.progress().lost_events;
    session.enter(&Entry::Tick { at: session.status.now(), lost_events });
    session.sample_memory(false);
    if let Some(comm) = session.process.comm().filter(|_| !session.process.image_is_gone()) {
        session.status.lock().comm = comm;
    }
}

fn has_mappings(session: &Session) -> bool {
    session.desk().books().ranges().count() > 0
}

/// Drops what was unmapped unseen: by a raw system call, in a gap, or with the ring full. Returns
/// the maps that it read.
fn check_mappings(session: &Session) -> Option<Vec<Mapping>> {
    let as_of = session.status.now();
    let maps = session.process.maps()?;
    let mapped: Vec<_> = maps.iter().map(|mapping| mapping.range.clone()).collect();
    session.settle();
    session.enter(&Entry::StillMapped(mapped, as_of));
    Some(maps)
}
