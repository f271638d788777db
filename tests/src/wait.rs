//! Waiting for a condition, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

/// Long enough for a loaded machine or an emulated one. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `check` gives a value, or patience runs out.
pub(crate) fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        match check() {
            None if waited < PATIENCE => std::thread::sleep(
                (waited / 8).clamp(Duration::from_micros(200), Duration::from_millis(100)),
            ),
            outcome => return outcome,
        }
    }
}

/// Polls until `check` gives a value. `what` completes "timed out waiting for".
#[track_caller]
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(check) else { panic!("timed out waiting for {what}") };
    value
}

/// Polls until `check` holds.
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}
