//! A session's slow chores: intervals, the memory ceiling, checks against procfs, and children.

use std::{
    collections::HashSet,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{Sampling, Session, Tracer, lock, tracer::Origin};
use crate::{ledger::Block, model::Ended, pace::Pace, target::Mapping};

const PERIOD: Duration = Duration::from_millis(250);
/// A followed program is looked at this often while its libraries load.
const YOUTH: Duration = Duration::from_millis(300);
const LONGEST_LOAD: Duration = Duration::from_secs(3);
const WHILE_YOUNG: Duration = Duration::from_millis(5);
/// The live blocks of all sessions together, past which sampling thins them.
const BLOCK_CEILING: usize = 1 << 20;
const LEAST_BLOCKS: usize = 1 << 12;
const LONGEST_SAMPLE_INTERVAL: u64 = 1 << 31;

pub(super) fn run(session: &Session) {
    let start = Instant::now();
    let (mut next_tick, mut next_round) =
        (start + session.options().step_after(Duration::ZERO), start + PERIOD);
    let (mut mappings, mut surveys) =
        (Pace::new(1000, Duration::from_secs(1)), Pace::new(20, WHILE_YOUNG));
    let (mut forks, mut next_sweep) = (Pace::new(2, Duration::ZERO), start);
    let mut children: HashSet<u32> = session.process.children().into_iter().collect();
    let (mut forked, mut copied, mut code_changed) = (false, false, None);
    let (mut unwatched, mut code) = (false, Vec::new());
    let mut blind = session.origin == Origin::Followed;
    if follows(session) {
        follow(session, children.iter().copied());
    }
    loop {
        let young = session.origin == Origin::Followed && start.elapsed() < YOUTH;
        let hurried = young || forked || code_changed.is_some();
        let wait = next_tick.min(next_round).saturating_duration_since(Instant::now());
        let wait = if hurried { wait.min(WHILE_YOUNG) } else { wait };
        let mut state = session.sleep(wait, |state| {
            state.stop.is_some() || !hurried && (state.forked || state.code_changed)
        });
        if state.stop.is_some() {
            break;
        }
        forked |= std::mem::take(&mut state.forked) && follows(session);
        copied |= std::mem::take(&mut state.copied);
        // The event comes as `dlopen` begins, so the look is repeated until it has likely ended.
        code_changed = std::mem::take(&mut state.code_changed).then(Instant::now).or(code_changed);
        unwatched |= std::mem::take(&mut state.code_unwatched);
        drop(state);

        forked = forked && forks.run_if_due(|| _ = meet_children(session, &mut children)).is_none();
        // Paced by the clock, since most of its cost is in waiting for the kernel.
        if copied && Instant::now() >= next_sweep {
            let began = Instant::now();
            session.clear_children();
            (copied, next_sweep) = (false, Instant::now() + 20 * began.elapsed());
        }
        if (young || code_changed.is_some())
            && surveys.run_if_due(|| session.look_for_allocators()).is_some()
        {
            code_changed = code_changed.filter(|at| at.elapsed() < YOUTH);
        }
        if Instant::now() >= next_round {
            next_round = Instant::now() + PERIOD;
            round(session);
            // A followed program may be slow to load its allocator, or have none.
            if blind && start.elapsed() > YOUTH {
                let blindness = session.look_for_allocators().blindness();
                blind = blindness.is_some() && start.elapsed() < LONGEST_LOAD;
                blindness.filter(|_| !blind).into_iter().for_each(|why| session.warn(why));
            }
            // From inside a PID namespace, forks go unannounced until the first hit of a probe.
            copied |= session.target().tgid.get() == 0 && meet_children(session, &mut children);
            mappings.run_if_due(|| {
                check_mappings(session);
                if std::mem::take(&mut unwatched) {
                    check_code(session, &mut code);
                }
            });
        }
        if Instant::now() >= next_tick {
            next_tick =
                Instant::now().max(next_tick + session.options().step_after(start.elapsed()));
            tick(session);
        }
    }
    check_mappings(session);
    session.sample_memory(true);
}

fn round(session: &Session) {
    let process = &session.process;
    // From inside a PID namespace, the tracepoint misses a process that hasn't hit a probe yet.
    if process.image_is_gone() && process.live_thread().is_some() {
        return session.stop(Ended::Exec);
    }
    if session.has_slow_links() {
        session.target().hits.iter().for_each(|hits| hits.set(hits.get() / 2));
    }
    session.settle();
    hold_ceiling(session);
    session.check_survivors();
}

fn tick(session: &Session) {
    if session.state().held_at.is_some() {
        return;
    }
    session.settle();
    let (now, lost) = (session.now(), session.progress().lost_events);
    session.books().accounts.history.tick(now, lost);
    session.sample_memory(false);
    if let Some(comm) = session.process.comm().filter(|_| !session.process.image_is_gone()) {
        session.state().comm = comm;
    }
}

/// Samples more sparsely as live blocks multiply, and more densely again as they go.
fn hold_ceiling(session: &Session) {
    let least = match session.options().sampling {
        Sampling::Exact => return,
        Sampling::Adaptive => 0,
        Sampling::Fixed(interval) => interval,
    };
    let ceiling = (BLOCK_CEILING / session.core.sessions.load(Relaxed).max(1)).max(LEAST_BLOCKS);
    let books = &mut *session.books();
    let mut interval = session.state().meter.sample_interval();
    if books.blocks.count() < ceiling / 8 && interval > least {
        interval = if interval / 2 > least.max(16) { interval / 2 } else { least };
    }
    while books.blocks.count() > ceiling && interval < LONGEST_SAMPLE_INTERVAL {
        let bytes: f64 = books.blocks.iter().map(|(_, block)| block.amount().bytes).sum();
        let mean = (bytes / books.blocks.count() as f64) as u64;
        // Large blocks raise the mean and are kept anyway, so it only caps the first guess.
        interval = (2 * interval).max(mean.clamp(16, 64)).min(LONGEST_SAMPLE_INTERVAL);
        let floor = |block: &Block| interval as f32 / block.size.max(1) as f32;
        books.blocks.thin(floor, &mut fastrand::Rng::new(), &mut books.accounts);
    }
    session.target().sample_interval.set(interval);
    session.state().meter.sample_every(interval);
}

/// Drops what was unmapped unseen: by a raw system call, in a gap, or with the ring full.
fn check_mappings(session: &Session) {
    if session.books().ranges.count() == 0 {
        return;
    }
    let as_of = session.now();
    let Some(maps) = session.process.maps() else { return };
    let mapped: Vec<_> = maps.into_iter().map(|mapping| mapping.range).collect();
    session.settle();
    let books = &mut *session.books();
    books.ranges.keep_within(&mapped, as_of, &mut books.accounts);
}

/// Notices libraries that came or went unannounced. `known` is the code as of the last check.
fn check_code(session: &Session, known: &mut Vec<Mapping>) {
    let Some(mut code) = session.process.maps() else { return };
    code.retain(|mapping| mapping.executable && mapping.is_file());
    if std::mem::replace(known, code) != *known {
        // In this order, and under the lock, so that no old rule is installed under the new epoch.
        let mut books = session.books();
        books.forget_code();
        session.target().code_epoch.atomic().fetch_add(1, Relaxed);
        drop(books);
        session.look_for_allocators();
    }
}

/// Returns whether there is a new one.
fn meet_children(session: &Session, known: &mut HashSet<u32>) -> bool {
    let before = std::mem::replace(known, session.process.children().into_iter().collect());
    if follows(session) {
        follow(session, known.difference(&before).copied());
    }
    !known.is_subset(&before)
}

/// A launched command's children are followed by ptrace instead.
fn follows(session: &Session) -> bool {
    session.options().follow_forks && matches!(session.origin, Origin::Attached | Origin::Followed)
}

fn follow(session: &Session, children: impl Iterator<Item = u32>) {
    let tracer = Tracer(session.core.clone());
    for child in children
        .filter(|&child| child != std::process::id() && !lock(&session.core.reader).traces(child))
    {
        tracer.follow(child, session);
    }
}
