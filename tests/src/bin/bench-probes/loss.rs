//! Whether `--exact` keeps up.

use memleak_tests::{
    Trace,
    bench::{Table, goal},
};

use crate::target::{DEEP, GLIBC, SHALLOW, Target};

pub fn run() {
    let table = Table::start(
        "Five seconds under `--exact`. Goal: no event lost.",
        &["Load", "Frames", "Allocations a second", "Made", "Counted", "Lost events", "Goal"],
    );
    let loads = [("paced", DEEP, 200_000), ("flat out", SHALLOW, 0), ("flat out", DEEP, 0)];
    for (name, frames, rate) in loads {
        let mut target = Target::start(GLIBC);
        let trace = Trace::attach(target.child.pid(), &["--exact"]);
        let done = target.ask(&format!("run 5000 {frames} {rate}"));
        let report = trace.stop();
        let process = report.process();
        let sites = process.sites_in("pairs");
        let counted: u64 = sites.iter().map(|site| site.allocated_objects).sum();
        let reached = 1e9 / done.each();
        let whole = process.lost_events == 0 && counted == done.count as u64;
        let too_slow = whole && reached < 0.99 * f64::from(rate);
        table.row(&[
            name,
            &sites.first().map_or(0, |site| site.frames.len()).to_string(),
            &format!("{reached:.0}"),
            &done.count.to_string(),
            &counted.to_string(),
            &process.lost_events.to_string(),
            if too_slow { "the rate wasn't reached" } else { goal(whole) },
        ]);
    }
}
