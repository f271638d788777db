//! Holds a process still.
//!
//! A thread of ours seizes the target's threads, and lets go by ending. The kernel does the same if
//! memleak is killed. No stop is ever waited for, so a signal caught in one is still delivered.

use std::{
    collections::BTreeMap,
    fmt,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use nix::{
    sys::{
        ptrace,
        wait::{Id, WaitPidFlag, waitid},
    },
    unistd::{Pid, gettid},
};

use super::{Thread, threads::lives};
use crate::{
    awake::Duty,
    target::{space::Gone, threads},
};

/// How long the threads get to stop.
const PATIENCE: Duration = Duration::from_secs(2);
/// The target resumes after this long, whatever the scan is doing.
const LONGEST: Duration = Duration::from_secs(60);
const ATTEND: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_micros(100);

/// Why the process could not be held still. It can still be scanned as it runs.
#[derive(Debug)]
pub struct Unpausable(pub String);

impl fmt::Display for Unpausable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot pause the process: {}\nScan it without --pause.", self.0)
    }
}

impl std::error::Error for Unpausable {}

/// Dropping it resumes the process.
pub struct Pause {
    pub threads: Vec<Thread>,
    began: Instant,
    release: Sender<()>,
    /// Gives its thread id, unless it ran out of time.
    holder: JoinHandle<Option<Pid>>,
}

impl Pause {
    pub fn begin(pid: u32) -> Result<Self> {
        let began = Instant::now();
        let ((tell, told), (release, released)) = (mpsc::channel(), mpsc::channel());
        let holder = thread::Builder::new().name("pause".to_owned()).spawn(move || {
            let stopped = Duty::begin().and_then(|mut duty| Ok((stop_all(pid, &mut duty)?, duty)));
            let mut duty = match stopped {
                Ok((threads, duty)) => tell.send(Ok(threads)).ok().map(|()| duty)?,
                Err(error) => return tell.send(Err(error)).ok().and(None),
            };
            while released.recv_timeout(ATTEND) == Err(RecvTimeoutError::Timeout) {
                duty.attend();
                (began.elapsed() < LONGEST).then_some(())?;
            }
            Some(gettid())
        })?;
        loop {
            match told.recv_timeout(PATIENCE / 8) {
                Ok(threads) => return Ok(Self { threads: threads?, began, release, holder }),
                Err(RecvTimeoutError::Timeout) => reap(pid),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Resumes the process, and says how long it stood still.
    pub fn end(self) -> Result<Duration> {
        drop(self.release);
        let Ok(Some(holder)) = self.holder.join() else {
            bail!(Unpausable(format!("reading it takes over {} s", LONGEST.as_secs())));
        };
        // The kernel lets go a moment after the thread can be joined.
        let (folder, joined) = (format!("/proc/self/task/{holder}"), Instant::now());
        while Path::new(&folder).exists() && joined.elapsed() < PATIENCE {
            thread::sleep(POLL);
        }
        Ok(self.began.elapsed())
    }
}

/// Goes on until a listing shows no thread that could still start another.
fn stop_all(pid: u32, duty: &mut Duty) -> Result<Vec<Thread>> {
    let (began, mut seized) = (Instant::now(), BTreeMap::new());
    loop {
        duty.attend();
        let mut running = None;
        for tid in threads(pid) {
            match seized.get_mut(&tid) {
                Some(Some(_)) => continue,
                _ if !lives(tid) => continue,
                Some(stopped) => *stopped = Thread::stopped(tid),
                None => {
                    seize(tid)?;
                    seized.insert(tid, None);
                }
            }
            running = Some(tid);
        }
        let Some(tid) = running else {
            let stopped: Vec<_> = seized.into_values().flatten().collect();
            ensure!(!stopped.is_empty(), Gone(pid));
            return Ok(stopped);
        };
        ensure!(began.elapsed() < PATIENCE, Unpausable(format!("its thread {tid} does not stop")));
        thread::sleep(POLL);
    }
}

fn seize(tid: u32) -> Result<()> {
    let thread = Pid::from_raw(tid as i32);
    match ptrace::seize(thread, ptrace::Options::empty()).and_then(|()| ptrace::interrupt(thread)) {
        Err(error) if lives(tid) => bail!(Unpausable(format!(
            "it is under ptrace already, or a sandbox or the lack of CAP_SYS_PTRACE forbids ptrace ({error})"
        ))),
        _ => Ok(()),
    }
}

/// An `exec` waits for the threads that it killed to be reaped, and blocks seizing meanwhile.
fn reap(pid: u32) {
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::__WALL;
    for tid in threads(pid).filter(|&tid| tid != pid && !lives(tid)) {
        let _ = waitid(Id::Pid(Pid::from_raw(tid as i32)), flags);
    }
}
