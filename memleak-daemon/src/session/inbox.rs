//! The queue from the ring's reader to one session's clerk. Posting to it never waits.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Condvar, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    books::Entry,
    locks::lock,
    patience::{Pulse, Stuck},
    probe::Missed,
    target::Caller,
};

/// The most bytes that wait for a clerk.
pub(super) const CAPACITY: usize = 32 << 20;

pub(super) enum Item {
    /// Records from the ring, each after its length in words.
    Records(Vec<u64>),
    Entry(Entry),
    /// Frees were lost: those of some addresses or, with `None`, of any.
    Missed(Option<Arc<Missed>>),
    Code(Code),
    /// Calls that are about to be probed, by the addresses that they return to.
    Callers(Vec<(u64, Caller)>),
}

/// News of the process's code.
pub(super) enum Code {
    /// More is about to be mapped.
    Expected,
    Changed,
    /// The loader has finished.
    Loaded,
    /// Some was unloaded with no word to the kernel programs.
    Replaced,
}

impl Item {
    fn bytes(&self) -> usize {
        match self {
            Self::Records(words) => size_of_val(&words[..]) + size_of::<Self>(),
            Self::Missed(Some(_)) => Missed::BYTES,
            _ => size_of::<Self>(),
        }
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    queue: Mutex<Queue>,
    arrived: Condvar,
    finished: Condvar,
    backlog: AtomicUsize,
    /// The clerk's.
    pub pulse: OnceLock<Pulse>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Item>,
    posted: u64,
    done: u64,
    closed: bool,
}

impl Inbox {
    /// In bytes.
    pub fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    pub fn post(&self, item: Item) {
        let mut queue = lock(&self.queue);
        let repeats =
            matches!((queue.items.back(), &item), (Some(Item::Missed(None)), Item::Missed(_)));
        if !queue.closed && !repeats {
            self.backlog.fetch_add(item.bytes(), Relaxed);
            queue.items.push_back(item);
            queue.posted += 1;
            self.arrived.notify_one();
        }
    }

    /// Gives `handle` each item, until the inbox is closed and empty.
    pub fn serve(&self, mut handle: impl FnMut(Item)) {
        loop {
            let waited =
                self.arrived.wait_while(lock(&self.queue), |it| it.items.is_empty() && !it.closed);
            let next = waited.unwrap_or_else(PoisonError::into_inner).items.pop_front();
            let Some(item) = next else { return };
            self.backlog.fetch_sub(item.bytes(), Relaxed);
            handle(item);
            lock(&self.queue).done += 1;
            self.finished.notify_all();
        }
    }

    /// Waits until all that has been posted is dealt with.
    pub fn settle(&self) -> Result<(), Stuck> {
        let posted = lock(&self.queue).posted;
        let Some(pulse) = self.pulse.get() else { return Ok(()) };
        pulse.wait(|time| {
            let waited =
                self.finished.wait_timeout_while(lock(&self.queue), time, |it| it.done < posted);
            (!waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()).then_some(())
        })
    }

    pub fn close(&self) {
        lock(&self.queue).closed = true;
        self.arrived.notify_one();
    }
}
