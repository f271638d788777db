//! Sees that SIGTERM ends memleak, even if a thread hangs on the way out.

use std::{fs, io::Write, thread, time::Duration};

use anyhow::Result;
use nix::time::ClockId;
use signal_hook::{consts::SIGTERM, iterator::Signals, low_level};

/// It is stuck once it has gone this long with less than this much work, and closed no probe.
const STILL: (Duration, Duration) = (Duration::from_secs(15), Duration::from_millis(300));
/// However busy it is, it ends after this many such periods.
const PERIODS: usize = 8;

/// Call it where SIGTERM is caught.
pub fn arm() -> Result<()> {
    let mut signals = Signals::new([SIGTERM])?;
    thread::Builder::new().name("last resort".into()).spawn(move || {
        signals.forever().next();
        let progress = || {
            let time = ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from);
            (time.unwrap_or_default(), fs::read_dir("/proc/self/fd").map_or(0, Iterator::count))
        };
        let _ = (0..PERIODS).find(|_| {
            let (time, files) = progress();
            thread::sleep(STILL.0);
            matches!(progress(), (now, open) if now < time + STILL.1 && open >= files)
        });
        // Standard error may be what hangs.
        let message = b"error: memleak could not finish after SIGTERM; check for a hung mount or a full pipe\n";
        let _ = thread::Builder::new().spawn(|| std::io::stderr().write_all(message));
        thread::sleep(Duration::from_millis(100));
        low_level::exit(1);
    })?;
    Ok(())
}
