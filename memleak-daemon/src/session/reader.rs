//! Drains the ring into the sessions' books.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use memleak_common::Tag;

use super::{Session, lock, priority, tracer::Core};
use crate::{
    own_heap,
    probe::{OWN_SLOT, Ring, Tables, Waiter},
};

/// The longest that an event waits when the kernel programs see no reason to wake the reader.
const PATIENCE_MS: u16 = 50;
const MAX_VICTIMS: usize = 64;

pub(super) struct Reader {
    ring: Ring,
    /// By slot.
    sessions: Vec<Option<Arc<Session>>>,
    /// The OOM killer's latest choices, and their times.
    victims: VecDeque<(u64, u64)>,
    missed_frees: u64,
}

pub(super) fn run(core: &Weak<Core>, waiter: &Waiter) {
    priority::hasten();
    while let Some(core) = core.upgrade() {
        Waiter::arm(core.kernel.tables.global());
        lock(&core.reader).drain(&core.kernel.tables);
        core.kernel.flush_log();
        drop(core);
        waiter.wait(PATIENCE_MS);
    }
    own_heap::trim();
}

impl Reader {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            sessions: vec![None; OWN_SLOT.into()],
            victims: VecDeque::new(),
            missed_frees: 0,
        }
    }

    pub fn traces(&self, pid: u32) -> bool {
        self.sessions
            .iter()
            .flatten()
            .any(|session| session.pid() == pid && !session.process.has_exited())
    }

    pub fn victims(&self) -> impl Iterator<Item = (u64, u64)> {
        self.victims.iter().copied()
    }

    /// Gives a session a clean slot.
    pub fn add(&mut self, session: &Arc<Session>, tables: &Tables) -> Result<()> {
        ensure!(!self.traces(session.pid()), "it is being traced already");
        let free = self.sessions.iter().position(Option::is_none);
        let slot = free
            .with_context(|| format!("{OWN_SLOT} processes are traced already; detach from one"))?;
        tables.reset(slot as u16);
        session.take_slot(slot as u16);
        self.sessions[slot] = Some(session.clone());
        session.core.sessions.fetch_add(1, Relaxed);
        Ok(())
    }

    pub fn remove(&mut self, slot: u16) {
        if let Some(session) = self.sessions[usize::from(slot)].take() {
            session.core.sessions.fetch_sub(1, Relaxed);
        }
    }

    /// Brings the books up to this moment, and takes out the blocks whose frees were lost.
    pub fn settle(&mut self, tables: &Tables) {
        let missed_frees = tables.global().missed_frees.get();
        let changed = std::mem::replace(&mut self.missed_frees, missed_frees) != missed_frees;
        // The marks are taken first: a marked block's allocation may still be in the ring.
        let missed = changed.then(|| tables.take_missed());
        self.drain(tables);
        if let Some(missed) = missed {
            for session in self.sessions.iter().flatten() {
                session.books().forget(|address| missed(session.slot(), address));
            }
        }
    }

    fn drain(&mut self, tables: &Tables) {
        self.ring.drain(|record| {
            let event = record.event;
            match (self.sessions.get(usize::from(event.slot)), record.tag) {
                (
                    Some(Some(session)),
                    Tag::Fork | Tag::Exec | Tag::CodeChange | Tag::ThreadExit,
                ) => {
                    session.books().take(&record);
                    session.alert(record.tag, event);
                }
                (Some(Some(session)), _) => session.books().take(&record),
                (_, Tag::Alloc | Tag::Restore) => tables.release(event.slot, event.address),
                (_, Tag::Victim) => {
                    self.victims.truncate(MAX_VICTIMS - 1);
                    self.victims.push_front((event.address, event.size));
                }
                _ => {}
            }
        });
    }
}
