//! Throughput against an untraced twin that runs at the same time on the same cores.
//!
//! The scheduler swaps the two every few milliseconds, so however the machine's speed drifts, it
//! does so for both.

use std::thread;

use memleak_tests::{Trace, bench::Mean};

use crate::workload::Workload;

const UNTRACED_MS: u64 = 3000;

/// The percentage lost to memleak's defaults, over `count` traces of this length.
pub fn lost(workload: Workload, env: &[(&str, &str)], count: usize, milliseconds: u64) -> Mean {
    let [mut target, mut twin] = [(); 2].map(|()| workload.start(false).pinned());
    let pid = target.pid();
    let mut share = |milliseconds| {
        thread::scope(|scope| {
            let other = scope.spawn(|| twin.rate_over(milliseconds));
            target.rate_over(milliseconds) / other.join().expect("the twin runs")
        })
    };
    // Twins differ a little by where their memory lies, so the share is also taken untraced.
    let mut before = share(UNTRACED_MS);
    let pair = |_| {
        let trace = Trace::attach_with(pid, &[], env);
        let traced = share(milliseconds);
        trace.stop();
        let after = share(UNTRACED_MS);
        let untraced = (std::mem::replace(&mut before, after) + after) / 2.0;
        100.0 * (1.0 - traced / untraced)
    };
    Mean::of((0..count).map(pair))
}
