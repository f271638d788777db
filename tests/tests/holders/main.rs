//! Scans of real processes: what is lost, who holds the rest, and that the target is unharmed.

mod commands;
mod fields;
mod lost;
mod paths;
mod safety;

use memleak_tests::{Child, Process, Trace};
use serde_json::Value;

/// Attaches with `--exact --scan` and `options`, has the target do `work`, and scans.
fn scan_after(target: &mut Child, options: &[&str], work: &[&str]) -> Process {
    let trace = Trace::attach(target.pid(), &[&["--exact", "--scan"], options].concat());
    work.iter().for_each(|command| drop(target.ask(command)));
    trace.stop().process().clone()
}

/// The main holder of the site in `function`.
#[track_caller]
fn holder<'a>(process: &'a Process, function: &str) -> &'a Value {
    &process.site(function)["held_by"][0]
}

/// The unreachable bytes of all the sites in `function`.
#[track_caller]
fn unreachable(process: &Process, function: &str) -> u64 {
    let sites = process.sites_in(function);
    assert!(!sites.is_empty(), "no site in {function}:\n{}", process.summary());
    sites.iter().map(|site| site["unreachable_bytes"].as_u64().expect("a scan")).sum()
}
