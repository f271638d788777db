//! The pilot's aimed probes: the cold ones that stay in, and those of a window.

use std::sync::Arc;

use memleak_common::Group;

use super::{
    closers::Closers,
    handle::Session,
    inbox::Item,
    looks,
    orders::{Orders, private_bytes},
};
use crate::{
    aim::{Covered, Turn, Turns},
    books::Entry,
    model::Nanos,
    probe::{self, Change, Governor, Links, Manner},
};

/// The share of the budget for hits that cold probes may take. A roster aims at less than that.
const COLD_SHARE: f64 = 0.75;

pub(super) struct Aiming<'a> {
    session: &'a Arc<Session>,
    /// Empty while there is no hunt.
    orders: Option<Arc<Orders>>,
    cold: Option<Links>,
    pub cold_governor: Governor,
    turns: Turns,
    /// The window that is open, when it did, and its links unless it is a glance.
    window: Option<(Turn, Nanos, Option<Links>)>,
}

impl<'a> Aiming<'a> {
    /// `rate` is the share of the time that all hits may take.
    pub fn new(session: &'a Arc<Session>, rate: f64) -> Self {
        let mut cold_governor =
            Governor::new(COLD_SHARE * rate, false, probe::now(), fastrand::u64(..));
        cold_governor.set_manner(Manner::Cold);
        let (orders, cold, turns, window) = Default::default();
        Self { session, orders, cold, cold_governor, turns, window }
    }

    pub fn has_cold(&self) -> bool {
        self.cold.is_some()
    }

    pub fn turn(&self) -> Option<Turn> {
        self.window.as_ref().map(|window| window.0)
    }

    /// Keeps the cold probes as the orders and their governor have it. Putting many in takes a
    /// while, so that waits until no window is open.
    pub fn attend(&mut self, change: Option<Change>, closers: &mut Closers) {
        let state = self.session.status.lock();
        let orders = state.orders.clone().filter(|it| state.meter.in_windows || it.is_for_calm);
        drop(state);
        let orders = orders.filter(|_| !self.session.probes.has_slow_links());
        let cold = |orders: &Option<Arc<Orders>>| orders.as_ref().map(|it| Arc::as_ptr(&it.cold));
        if change == Some(Change::Close) || cold(&orders) != cold(&self.orders) {
            self.drop_cold(closers);
        }
        self.orders = orders;
        if let Some(orders) = self.orders.as_ref().filter(|_| self.cold.is_none())
            && self.cold_governor.is_in()
            && self.window.is_none()
        {
            let _patching = self.session.status.patch(Group::Cold, private_bytes(&orders.cold));
            self.cold = Some(self.session.probes.aim(&orders.cold, |it| self.session.warn(it)));
            self.tell_books(true);
        }
    }

    fn tell_books(&self, are_in: bool) {
        let at = self.session.status.now();
        self.session.inbox.post(Item::Entry(Entry::Cold { at, are_in }));
    }

    pub fn drop_cold(&mut self, closers: &mut Closers) {
        if let Some(links) = self.cold.take() {
            self.tell_books(false);
            let patching = self.session.status.patch(Group::Cold, 0);
            closers.start(Group::Cold, move || drop((links, patching)));
        }
    }

    /// The next window, or the time to wait for it. `glances` says that the census can do without
    /// long ones.
    pub fn next(&self, closers: &mut Closers, glances: bool) -> Result<Turn, Nanos> {
        let Some(orders) = &self.orders else {
            let next = self.turns.next(self.session.status.now(), &[], false);
            return if glances { next } else { Ok(Turn::Glance) };
        };
        let aimed = [
            (!orders.hot.is_empty()).then_some(Turn::Hot),
            (!orders.warm.is_empty()).then_some(Turn::Warm),
            (!closers.is_busy(Group::Heap)).then_some(Turn::Sieve),
        ];
        let aimed = Vec::from_iter(aimed.into_iter().flatten());
        // The sieve is only waiting for the last links on the allocator to close.
        let next = self.turns.next(self.session.status.now(), &aimed, orders.at_ease);
        next.map_err(|wait| wait.min(Closers::SOON))
    }

    /// The pilot puts in the probes of a glance.
    pub fn open(&mut self, turn: Turn) -> anyhow::Result<()> {
        let (session, orders) = (self.session, self.orders.as_ref());
        let from = session.status.now();
        let sizes = orders.filter(|_| turn == Turn::Sieve).map(|orders| orders.sizes);
        if matches!(turn, Turn::Glance | Turn::Sieve) {
            session.seat.tables().sieve(session.seat.slot, sizes);
        }
        let aim = |points| Some(session.probes.aim(points, |it| session.warn(it)));
        let links = match (turn, orders) {
            (Turn::Hot, Some(orders)) => aim(&orders.hot),
            (Turn::Warm, Some(orders)) => aim(&orders.warm),
            (Turn::Sieve, Some(_)) => Some(session.probes.sieve()?),
            _ => None,
        };
        self.window = Some((turn, from, links));
        Ok(())
    }

    /// Ends the window, which has cost so much. Returns what a glance's marks are to be told.
    pub fn close(&mut self, cost: f64, closers: &mut Closers) -> Option<Covered> {
        let ((turn, from, links), until) = (self.window.take()?, self.session.status.now());
        let span = self.turns.close(turn, until, cost);
        let covered = Covered {
            from,
            until,
            read: until,
            span,
            guards: turn != Turn::Warm,
            of_births: false,
        };
        let Some(links) = links else { return Some(covered) };
        let (session, group) =
            (self.session.clone(), if turn == Turn::Sieve { Group::Heap } else { Group::Cold });
        closers.start(group, move || drop(links));
        closers.read(move || looks::cover(&session, covered));
        None
    }
}
