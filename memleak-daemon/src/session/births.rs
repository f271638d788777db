//! The pilot's probes on an interpreter's births, which have windows and a governor of their own.

use std::sync::Arc;

use memleak_common::{Group, Offspring};

use super::{
    closers::Closers,
    handle::Session,
    looks,
    orders::{Brood, Nursery, Points, private_bytes},
};
use crate::{
    aim::{Covered, places},
    model::{Nanos, SECOND},
    probe::{self, Change, Governor, Links, Manner},
    target::Probe,
};

/// The share of the budget for hits that these and the cold probes may take together.
const SHARE: f64 = 0.65;
/// What a target loses as one probe goes in and out, which interrupts it and cools its caches. A window
/// may have hundreds.
const PATCH: Nanos = 40_000;
/// While the probes stay in, the books are told of a window this often.
const STRETCH: Nanos = SECOND / 2;
/// A window that leaves places out is no longer than this.
const LONGEST: Nanos = 2 * SECOND;

pub(super) struct Births<'a> {
    session: &'a Arc<Session>,
    pub governor: Governor,
    brood: Option<Arc<Brood>>,
    window: Option<Window>,
    /// The end of the last time that the books were told of.
    covered: Nanos,
    windows: u64,
}

struct Window {
    links: Links,
    opened: Nanos,
    /// Since when the books have not been told.
    from: Nanos,
    probes: u64,
    has_all: bool,
}

impl<'a> Births<'a> {
    /// `rate` is the share of the time that all hits may take.
    pub fn new(session: &'a Arc<Session>, rate: f64) -> Self {
        let mut governor = Governor::new(SHARE * rate, false, probe::now(), fastrand::u64(..));
        // A brief window would see only the start of a request.
        governor.set_manner(Manner::Cold);
        Self { session, governor, brood: None, window: None, covered: 0, windows: 0 }
    }

    pub fn is_hunting(&self) -> bool {
        self.brood.is_some()
    }

    /// Keeps the probes as the orders and the governor have it. Returns what [`Self::close`] does.
    pub fn attend(&mut self, change: Option<Change>, closers: &mut Closers) -> Nanos {
        let (session, now) = (self.session, self.session.status.now());
        let brood = session.status.lock().brood.clone();
        let brood = brood.filter(|_| !session.probes.has_slow_links());
        let is_new =
            brood.as_ref().map(|it| &it.classes) != self.brood.as_ref().map(|it| &it.classes);
        let is_over =
            self.window.as_ref().is_some_and(|it| !it.has_all && now - it.opened >= LONGEST);
        let closes = change == Some(Change::Close) || is_new || is_over;
        let uncounted = if closes { self.close(closers) } else { 0 };
        if is_new {
            let mut classes = brood.iter().flat_map(|it| &it.classes).copied();
            let wanted = &session.seat.target().classes;
            wanted.iter().for_each(|word| word.set(classes.next().unwrap_or(0)));
            session.seat.target().hits.iter().for_each(|word| word.set(0));
            (self.brood, self.covered) = (brood, now);
        }
        match (&mut self.window, &self.brood) {
            (Some(window), _) if now - window.from >= STRETCH => {
                let from = std::mem::replace(&mut window.from, now);
                self.cover(from, closers);
            }
            (None, Some(brood)) if self.governor.is_in() && !closers.is_busy(Group::Births) => {
                self.window = Some(open(session, &brood.nursery, self.windows));
                self.windows += 1;
            }
            _ => {}
        }
        uncounted
    }

    /// Returns what the window cost beyond the counters.
    pub fn close(&mut self, closers: &mut Closers) -> Nanos {
        let Some(Window { links, from, probes, .. }) = self.window.take() else { return 0 };
        self.cover(from, closers);
        let patching = self.session.status.patch(Group::Births, 0);
        closers.start(Group::Births, move || drop((links, patching)));
        PATCH * probes
    }

    fn cover(&mut self, from: Nanos, closers: &mut Closers) {
        let (session, until) = (self.session.clone(), self.session.status.now());
        let span = until.saturating_sub(std::mem::replace(&mut self.covered, until));
        let window = Covered { from, until, read: until, span, guards: true, of_births: true };
        closers.read(move || looks::cover(&session, window));
    }
}

fn open(session: &Session, nursery: &Nursery, window: u64) -> Window {
    let seen = |it: &Probe| Offspring(session.seat.target().hits[it.cookie.birthplace().1].get());
    let seen = Vec::from_iter(nursery.probes.iter().map(seen));
    let chosen =
        places::choose(&seen, window, |it| nursery.interpreter.holds(it), fastrand::usize(..));
    let probes = nursery.probes.iter().zip(chosen).filter(|it| it.1).map(|it| it.0.clone());
    let probes = Vec::from_iter(probes);
    let (count, has_all) = (probes.len() as u64, probes.len() == nursery.probes.len());
    let points: Points = vec![(nursery.interpreter.module.clone(), probes)];
    let _patching = session.status.patch(Group::Births, private_bytes(&points));
    let opened = session.status.now();
    Window {
        links: session.probes.aim(&points, |it| session.warn(it)),
        opened,
        from: opened,
        probes: count,
        has_all,
    }
}
