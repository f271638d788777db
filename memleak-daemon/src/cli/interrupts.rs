//! The signals that ask a command to stop and report.

use std::thread;

use anyhow::Result;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

/// Calls `notify` for each. The third ends memleak at once.
pub fn forward(notify: impl Fn() + Send + 'static) -> Result<()> {
    let endings = [SIGINT, SIGTERM].into_iter().chain((!is_under_nohup()).then_some(SIGHUP));
    let mut signals = Signals::new(endings)?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        for (count, signal) in signals.forever().enumerate() {
            // A wrapper such as `timeout` may deliver one signal twice.
            if count >= 2 {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            notify();
        }
    })?;
    Ok(())
}

fn is_under_nohup() -> bool {
    let status = procfs::process::Process::myself().and_then(|me| me.status());
    status.is_ok_and(|status| status.sigign >> (SIGHUP - 1) & 1 == 1)
}
