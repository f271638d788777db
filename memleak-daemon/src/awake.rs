//! Keeps memleak from being stopped while a target depends on it: with probes in under a budget,
//! or paused for a scan.

use std::{
    sync::{
        Condvar, Mutex, Once, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use nix::{
    sys::{
        signal::{
            SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal, raise, sigaction,
        },
        timer::{Expiration, Timer, TimerSetTimeFlags},
    },
    time::ClockId,
};
use signal_hook::{
    consts::{SIGTSTP, SIGTTIN, SIGTTOU},
    iterator::Signals,
};

use crate::locks::lock;

/// The longest that `SIGSTOP`, which can't be caught, keeps memleak from a duty.
const LONGEST_STOP: Duration = Duration::from_millis(200);

static DUTIES: Mutex<usize> = Mutex::new(0);
static CHANGED: Condvar = Condvar::new();
static STOP_WANTED: AtomicBool = AtomicBool::new(false);

/// While any exists, a stop from the terminal waits, and `SIGSTOP` is undone.
pub struct Duty(Timer);

impl Duty {
    /// Waits out a stop that has been asked for.
    pub fn begin() -> Result<Self> {
        static LISTEN: Once = Once::new();
        LISTEN.call_once(|| {
            if let Ok(mut stops) = Signals::new([SIGTSTP, SIGTTIN, SIGTTOU]) {
                let listen = move || stops.forever().for_each(stop);
                let _ = thread::Builder::new().name("stops".into()).spawn(listen);
            }
        });
        let alarm =
            SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGCONT, si_value: 0 });
        let timer = Timer::new(ClockId::CLOCK_MONOTONIC, alarm).context("cannot make a timer")?;
        let duties = CHANGED.wait_while(lock(&DUTIES), |_| stop_is_wanted());
        *duties.unwrap_or_else(PoisonError::into_inner) += 1;
        let mut duty = Self(timer);
        duty.attend();
        Ok(duty)
    }

    /// Call it ten times a second or more. The kernel continues memleak soon after the last call.
    pub fn attend(&mut self) {
        let _ = self.0.set(Expiration::OneShot(LONGEST_STOP.into()), TimerSetTimeFlags::empty());
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        *lock(&DUTIES) -= 1;
        CHANGED.notify_all();
    }
}

/// Whether the terminal has asked memleak to stop, so that duties should be laid down.
pub fn stop_is_wanted() -> bool {
    STOP_WANTED.load(SeqCst)
}

fn stop(signal: i32) {
    STOP_WANTED.store(true, SeqCst);
    let duties = CHANGED.wait_while(lock(&DUTIES), |duties| *duties > 0);
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // The signal itself is raised, so that a shell is told why, and an orphan is not stopped.
    // SAFETY: the default action runs no code, and the handler that is put back was there before.
    let _ = Signal::try_from(signal).and_then(|signal| unsafe {
        let ours = sigaction(signal, &default)?;
        raise(signal)?;
        sigaction(signal, &ours)
    });
    STOP_WANTED.store(false, SeqCst);
    drop(duties);
    CHANGED.notify_all();
}
