//! `memleak heap` on real processes, under each allocator.

mod command;
mod cores;
mod hoard;
mod scan;
mod statistics;

use memleak_tests::{Process, Report, memleak, run};

/// The process in the JSON report of `memleak heap PID OPTIONS`.
#[track_caller]
fn census(pid: u32, options: &[&str]) -> Process {
    let finished = run(memleak(&["heap", &pid.to_string(), "--format", "json"]).args(options));
    Report::parse(&finished.success().stdout).process().clone()
}
