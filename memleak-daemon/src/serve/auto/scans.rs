//! With no probes there is no trace to end with a scan, so `--auto` scans the counts that leak.

use std::{
    thread::{self, JoinHandle},
    time::Instant,
};

use super::policy::{Policy, Work};
use crate::{
    model::listing::Origin,
    own_heap, scan,
    serve::daemon::{Daemon, SCAN_TURN},
};

/// The one that is under way.
#[derive(Default)]
pub struct Scans(Option<JoinHandle<()>>);

impl Scans {
    /// It never pauses a process.
    pub fn start_next(&mut self, daemon: &Daemon, policy: &mut Policy) {
        if self.0.as_ref().is_some_and(|scan| !scan.is_finished()) {
            return;
        }
        let now = Instant::now();
        let due = daemon.active().into_iter().find_map(|target| {
            let is_due = target.origin() == Origin::Auto
                && target.has_leak()
                && target.latest().scan.summary.is_none()
                && !policy.is_cooling(Work::Scan, target.identity, now);
            Some((target.identity, target.counter().filter(|_| is_due)?))
        });
        let Some((identity, counter)) = due else { return };
        policy.cool_down(Work::Scan, identity, now);
        let scan = move || {
            let _turn = SCAN_TURN.lock();
            if let Err(error) = counter.scan(&scan::Options::default(), &mut |_| ()) {
                counter.warn(format!("it could not be scanned: {error:#}"));
            }
            own_heap::trim();
        };
        self.0 = thread::Builder::new().name("scan".into()).spawn(scan).ok();
    }
}
