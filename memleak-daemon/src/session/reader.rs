//! Drains the ring into the sessions' inboxes.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use memleak_common::{Loss, Tag};

use super::{
    inbox::{CAPACITY, Inbox, Item},
    status::Status,
};
use crate::{
    probe::{OWN_SLOT, Record, Ring, Tables},
    target::Process,
};

const MAX_VICTIMS: usize = 64;
/// Records are posted in parcels of about this many words.
const PARCEL: usize = 4096;

/// The way to one session.
pub(super) struct Route {
    process: Arc<Process>,
    status: Arc<Status>,
    inbox: Arc<Inbox>,
    parcel: Vec<u64>,
}

impl Route {
    pub fn new(process: Arc<Process>, status: Arc<Status>, inbox: Arc<Inbox>) -> Self {
        Self { process, status, inbox, parcel: Vec::new() }
    }

    /// A full inbox sheds events in the order in which a full ring does, so that loss costs detail
    /// and never invents a leak.
    fn take(&mut self, record: &Record, tables: &Tables) {
        let (event, eighths) = (record.event, self.inbox.backlog() * 8 / CAPACITY);
        let lose = |loss: Loss| {
            _ = tables.target(event.slot).lost[loss as usize].atomic().fetch_add(1, Relaxed)
        };
        self.status.alert(record.tag, event);
        match (record.tag, eighths) {
            (Tag::Fork | Tag::Exec | Tag::ThreadExit | Tag::Crash, _)
            | (Tag::StackPage | Tag::Glimpse, 4..) => {}
            (Tag::Alloc | Tag::Restore, 7..) => {
                tables.release(event.slot, event.address);
                lose(Loss::Allocation);
            }
            (Tag::StackPage, 3..) if record.is_of_a_sample() => {}
            (Tag::Sample, 3..) => {
                let ticks = record.allocation().map_or(0, |(head, ..)| head.detail);
                tables.target(event.slot).sampler.lost.atomic().fetch_add(ticks, Relaxed);
            }
            (Tag::Map | Tag::Moved | Tag::Landed, 7..) => lose(Loss::Allocation),
            (_, 8..) => {
                self.flush();
                self.inbox.post(Item::Missed(None));
                lose(Loss::Free);
            }
            _ => {
                self.parcel.push(record.words().len() as u64);
                self.parcel.extend_from_slice(record.words());
                if self.parcel.len() >= PARCEL {
                    self.flush();
                }
            }
        }
    }

    fn flush(&mut self) {
        if !self.parcel.is_empty() {
            self.inbox.post(Item::Records(self.parcel.clone()));
            self.parcel.clear();
        }
    }
}

pub(super) struct Reader {
    ring: Ring,
    /// By slot.
    routes: Vec<Option<Route>>,
    /// The OOM killer's latest choices, and their times.
    victims: VecDeque<(u64, u64)>,
    missed_frees: u64,
}

impl Reader {
    pub fn new(ring: Ring) -> Self {
        let routes = (0..OWN_SLOT).map(|_| None).collect();
        Self { ring, routes, victims: VecDeque::new(), missed_frees: 0 }
    }

    pub fn traces(&self, pid: u32) -> bool {
        let mut processes = self.routes.iter().flatten().map(|route| &route.process);
        processes.any(|process| process.pid() == pid && !process.has_exited())
    }

    pub fn victims(&self) -> Vec<(u64, u64)> {
        self.victims.iter().copied().collect()
    }

    /// Gives a session a clean slot.
    pub fn add(&mut self, route: Route, tables: &Tables) -> Result<u16> {
        ensure!(!self.traces(route.process.pid()), "it is being traced already");
        let free = self.routes.iter().position(Option::is_none);
        let slot = free
            .with_context(|| format!("{OWN_SLOT} processes are traced already; detach from one"))?;
        tables.reset(slot as u16);
        self.routes[slot] = Some(route);
        Ok(slot as u16)
    }

    pub fn remove(&mut self, slot: u16) {
        self.routes[usize::from(slot)] = None;
    }

    /// Passes on all that has happened up to this moment, and which frees were lost.
    pub fn settle(&mut self, tables: &Tables) {
        let missed_frees = tables.global().missed_frees.get();
        let changed = std::mem::replace(&mut self.missed_frees, missed_frees) != missed_frees;
        // The marks are taken first: a marked block's allocation may still be in the ring.
        let missed = changed.then(|| Arc::new(tables.take_missed()));
        self.drain(tables);
        for Route { inbox, .. } in self.routes.iter().flatten().filter(|_| changed) {
            inbox.post(Item::Missed(missed.clone().filter(|_| inbox.backlog() < CAPACITY)));
        }
    }

    pub fn drain(&mut self, tables: &Tables) {
        self.ring.drain(|record| {
            let event = record.event;
            match (self.routes.get_mut(usize::from(event.slot)), record.tag) {
                (Some(Some(route)), _) => route.take(&record, tables),
                (_, Tag::Alloc | Tag::Restore) => tables.release(event.slot, event.address),
                (_, Tag::Victim) => {
                    self.victims.truncate(MAX_VICTIMS - 1);
                    self.victims.push_front((event.address, event.size));
                }
                _ => {}
            }
        });
        self.routes.iter_mut().flatten().for_each(Route::flush);
    }
}
