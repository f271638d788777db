//! What a session's threads tell each other. Its one lock is only ever held briefly.

use std::{
    collections::VecDeque,
    fmt::Display,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use memleak_common::{Event, Group, Tag};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::{
    orders::{Brood, Orders},
    warnings::Warnings,
};
use crate::{
    books::Meter,
    locks::lock,
    model::{Aim, Ended, Nanos, fate::Fate, heap::Type},
    probe,
    target::Family,
};

const MAX_EXITS: usize = 4096;

pub(super) struct Status {
    /// When tracing began, by the kernel programs' clock.
    pub started: u64,
    /// Rings for the pilot when tracing is to stop.
    pub bell: EventFd,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub comm: String,
    pub allocators: Vec<Family>,
    pub warnings: Warnings,
    /// Why none of the heap can be seen.
    pub blind: Option<String>,
    pub meter: Meter,
    /// Whether the census finds leaks by itself, so that windows need not.
    pub glances: bool,
    /// Where the pilot is to aim now, and how it last did.
    pub orders: Option<Arc<Orders>>,
    pub brood: Option<Arc<Brood>>,
    pub aim: Option<Aim>,
    /// The types that grew in the workers before this one.
    pub tips: Arc<[Type]>,
    /// The bytes of code that each [`Group`] has made private, and how many threads are changing that.
    pub patched: [u64; Group::ALL.len()],
    pub patching: u32,
    /// Chores for the keeper.
    pub forked: bool,
    pub copied: bool,
    pub code_changed: bool,
    /// Libraries may have come and gone while the probes on the loader were out.
    pub code_unwatched: bool,
    /// The last threads to exit: their ids, their tasks in the kernel, and when.
    pub exits: VecDeque<Event>,
    /// Why and when tracing is to stop.
    pub stop: Option<(Ended, Nanos)>,
    pub ended: Option<Ended>,
    pub fate: Option<Fate>,
    /// How the process has ended, as `wait` gives it, if the probes or its holder have seen that.
    pub wait_status: Option<i32>,
    /// When the process reached its exit, if it is being held there.
    pub held_at: Option<Nanos>,
}

impl Status {
    pub fn new(state: State) -> Result<Self> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        Ok(Self { started: probe::now(), bell, state: Mutex::new(state), changed: Condvar::new() })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The time traced so far, or in all.
    pub fn now(&self) -> Nanos {
        let state = self.lock();
        let end = state.stop.map(|(_, at)| at).or(state.held_at);
        end.unwrap_or_else(|| probe::now().saturating_sub(self.started))
    }

    pub fn warn(&self, warning: String) {
        self.lock().warnings.add(warning);
    }

    /// Notes that the heap can't be seen, so that silence is not taken for health.
    pub fn go_blind(&self, why: String) {
        self.warn(why.clone());
        self.lock().blind = Some(why);
    }

    /// The first reason given stands.
    pub fn stop(&self, why: Ended) {
        let now = self.now();
        self.lock().stop.get_or_insert((why, now));
        self.changed.notify_all();
        let _ = self.bell.write(1);
    }

    /// Ends a trace that can't go on, and says why.
    pub fn give_up(&self, cause: impl Display) {
        self.warn(format!("tracing stopped early: {cause}"));
        self.stop(Ended::Error);
    }

    /// Takes an event of the process's life.
    pub fn alert(&self, tag: Tag, event: &Event) {
        match tag {
            Tag::Fork => {
                let mut state = self.lock();
                state.forked = true;
                state.copied |= event.address == 0;
            }
            Tag::CodeChange => self.lock().code_changed = true,
            Tag::Exec => return self.stop(Ended::Exec),
            Tag::Crash => return self.lock().wait_status = Some(event.address as i32),
            Tag::ThreadExit => {
                let exits = &mut self.lock().exits;
                exits.truncate(MAX_EXITS - 1);
                return exits.push_front(*event);
            }
            _ => return,
        }
        self.changed.notify_all();
    }

    /// A group's probes go in or out for as long as the result lives. So many bytes are then private.
    pub fn patch(self: &Arc<Self>, group: Group, bytes: u64) -> Patching {
        let state = &mut *self.lock();
        (state.patched[group as usize], state.patching) = (bytes, state.patching + 1);
        Patching(self.clone())
    }

    /// Sleeps until the time is up or `wake` says so.
    pub fn sleep(&self, time: Duration, wake: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let woken = self.changed.wait_timeout_while(self.lock(), time, |state| !wake(state));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn set_ended(&self, why: Ended) {
        self.lock().ended = Some(why);
        self.changed.notify_all();
    }

    pub fn wait_until_ended(&self) {
        drop(self.changed.wait_while(self.lock(), |state| state.ended.is_none()));
    }
}

pub(super) struct Patching(Arc<Status>);

impl Drop for Patching {
    fn drop(&mut self) {
        self.0.lock().patching -= 1;
        self.0.changed.notify_all();
    }
}
