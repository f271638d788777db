//! Waits for another thread only while it works.
//!
//! A target's files may lie on a mount that hangs, and a thread that touches them then never comes
//! back. No time limit tells that from a large file, but the thread's processor time does.

use std::{
    fmt,
    os::unix::thread::JoinHandleExt,
    sync::{
        Mutex,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::time::ClockId;

use crate::locks::lock;

const POLL: Duration = Duration::from_millis(100);
/// A thread is stuck once it has not run for this many polls. They are counted, and not timed, so
/// that a stop of the whole of memleak doesn't look like it.
const POLLS: u32 = 50;
/// The most threads that are left behind, stuck in an errand.
const MAX_ABANDONED: usize = 64;

#[derive(Debug)]
pub struct Stuck;

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a file system has stopped answering; check its NFS and FUSE mounts")
    }
}

impl std::error::Error for Stuck {}

/// The sign that a thread is working.
pub struct Pulse {
    clock: ClockId,
    /// Its processor time when it was found stuck, so that nobody waits for it a second time.
    stuck_at: Mutex<Option<Duration>>,
}

impl Pulse {
    pub fn of<T>(thread: &JoinHandle<T>) -> Self {
        let mut clock = libc::CLOCK_MONOTONIC;
        // SAFETY: the handle keeps the thread's id valid, and `clock` is a place for the result.
        unsafe { libc::pthread_getcpuclockid(thread.as_pthread_t(), &raw mut clock) };
        Self { clock: ClockId::from_raw(clock), stuck_at: Mutex::default() }
    }

    /// Calls `poll`, which waits for at most the time that it is given, until it has a result.
    pub fn wait<T>(&self, mut poll: impl FnMut(Duration) -> Option<T>) -> Result<T, Stuck> {
        let read = || self.clock.now().map(Duration::from).unwrap_or_default();
        let mut last = *lock(&self.stuck_at);
        let mut still = if last.is_some() { POLLS } else { 0 };
        loop {
            if let Some(result) = poll(POLL) {
                return Ok(result);
            }
            let now = Some(read());
            still = if std::mem::replace(&mut last, now) == now { still + 1 } else { 0 };
            if still >= POLLS {
                *lock(&self.stuck_at) = now;
                return Err(Stuck);
            }
        }
    }

    /// The thread's next message; `None` if it has dropped the sender.
    pub fn receive<T>(&self, messages: &Receiver<T>) -> Result<Option<T>, Stuck> {
        self.wait(|time| match messages.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => None,
            outcome => Some(outcome.ok()),
        })
    }
}

/// Does `work` on a thread of its own, and leaves it behind if it gets [`Stuck`].
pub fn errand<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static ABANDONED: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());
    let mut abandoned = lock(&ABANDONED);
    abandoned.retain(|thread| !thread.is_finished());
    ensure!(abandoned.len() < MAX_ABANDONED, Stuck);
    drop(abandoned);

    let (sender, result) = mpsc::channel();
    let thread = thread::Builder::new().name("errand".into());
    let thread = thread.spawn(move || drop(sender.send(work())))?;
    let result = Pulse::of(&thread).receive(&result);
    result.inspect_err(|_| lock(&ABANDONED).push(thread))?.context("an internal error")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blocked_thread_is_given_up_and_a_working_one_is_not() {
        let (_open, never) = mpsc::channel::<()>();
        let working = thread::spawn(|| {
            errand(|| (0..2 * POLLS + 20).for_each(|_| thread::sleep(POLL / 2))).is_ok()
        });
        assert!(errand(move || never.recv()).unwrap_err().is::<Stuck>());
        assert!(working.join().unwrap());
    }
}
