//! A traced process's children: follows them, and clears the breakpoints that they inherit.

use std::{
    collections::HashSet,
    mem::{replace, take},
    time::{Duration, Instant},
};

use crate::{
    pace::Pace,
    session::{handle::Session, host::Host, options::Origin, status::State},
};

pub(super) struct Children<'a> {
    session: &'a Session,
    host: &'a dyn Host,
    known: HashSet<u32>,
    /// There may be a new one to follow.
    forked: bool,
    /// One has a copy of the breakpoints.
    copied: bool,
    looks: Pace,
    /// By the clock, since most of a sweep's cost is in waiting for the kernel.
    next_sweep: Instant,
}

impl<'a> Children<'a> {
    /// Follows those that the process already has.
    pub fn new(session: &'a Session, host: &'a dyn Host) -> Self {
        let (known, looks) = (HashSet::new(), Pace::new(2, Duration::ZERO));
        let next_sweep = Instant::now();
        let mut children =
            Self { session, host, known, forked: false, copied: false, looks, next_sweep };
        meet(session, host, &mut children.known);
        children
    }

    pub fn is_urgent(&self) -> bool {
        self.forked
    }

    pub fn take_news(&mut self, state: &mut State) {
        self.forked |= take(&mut state.forked) && follows(self.session);
        self.copied |= take(&mut state.copied);
    }

    pub fn attend(&mut self) {
        if self.forked
            && self.looks.run_if_due(|| meet(self.session, self.host, &mut self.known)).is_some()
        {
            self.forked = false;
        }
        let began = Instant::now();
        if self.copied && began >= self.next_sweep {
            let state = self.session.status.lock();
            let mut aimed = state.brood.as_ref().map(|it| it.nursery.points()).unwrap_or_default();
            aimed.extend(state.orders.iter().flat_map(|orders| orders.cold.iter().cloned()));
            drop(state);
            self.session.probes.clear_children(&aimed);
            (self.copied, self.next_sweep) = (false, Instant::now() + 20 * began.elapsed());
        }
    }

    /// From inside a PID namespace, forks go unannounced until the first hit of a probe.
    pub fn find_unannounced(&mut self) {
        self.copied |= self.session.seat.target().tgid.get() == 0
            && meet(self.session, self.host, &mut self.known);
    }
}

/// Returns whether there is a new one.
fn meet(session: &Session, host: &dyn Host, known: &mut HashSet<u32>) -> bool {
    let before = replace(known, session.process.children().into_iter().collect());
    known
        .difference(&before)
        .filter(|_| follows(session))
        .for_each(|&child| host.follow(child, session));
    !known.is_subset(&before)
}

/// A launched command's children are followed by ptrace instead.
fn follows(session: &Session) -> bool {
    session.options().follow_forks
        && matches!(session.terms.origin, Origin::Attached | Origin::Followed)
}
