//! Keeps a terminal from stopping memleak, which would leave a paused target frozen.

use std::sync::Mutex;

use nix::sys::signal::{SigHandler, Signal, signal};

use crate::locks::lock;

const STOPS: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

/// How many guards exist, and what the signals did before the first.
static HELD: Mutex<(usize, Vec<(Signal, SigHandler)>)> = Mutex::new((0, Vec::new()));

/// While one exists, Ctrl-Z does nothing.
pub struct StayAwake(());

impl StayAwake {
    pub fn begin() -> Self {
        let (guards, before) = &mut *lock(&HELD);
        if *guards == 0 {
            // SAFETY: ignoring a signal installs no code.
            let ignore = |stop| Some((stop, unsafe { signal(stop, SigHandler::SigIgn) }.ok()?));
            *before = STOPS.into_iter().filter_map(ignore).collect();
        }
        *guards += 1;
        Self(())
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        let (guards, before) = &mut *lock(&HELD);
        *guards -= 1;
        for &(stop, handler) in before.iter().filter(|_| *guards == 0) {
            // SAFETY: it was the signal's handler before.
            let _ = unsafe { signal(stop, handler) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ctrl_z_is_ignored_until_the_last_guard_goes() {
        let ignored = || {
            let status = procfs::process::Process::myself().unwrap().status().unwrap();
            status.sigign >> (libc::SIGTSTP - 1) & 1 == 1
        };
        let before = ignored();
        let [first, second] = [(); 2].map(|()| StayAwake::begin());
        drop(first);
        assert!(ignored());
        drop(second);
        assert_eq!(ignored(), before);
    }
}
