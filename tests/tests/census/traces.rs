//! The census beside the probes.

use memleak_tests::{Allocator, Daemon, Service, Trace, wait_until};

use crate::{
    hoard::{self, class},
    series::{assert_sessions_leak, shapes},
};

#[test]
fn a_leak_that_windows_seldom_see_is_found_by_type_and_never_called_stable() {
    let targets = [(); 2].map(|()| Service::new(Allocator::Glibc, "held").start());
    let both = Trace::attach(targets[0].pid(), &["--duration=45s", "--scan"]);
    let probes = Trace::attach(targets[1].pid(), &["--duration=45s", "--no-census"]);
    let (both, probes) = (both.finish().process().clone(), probes.finish().process().clone());
    assert_sessions_leak(&both);
    assert_eq!(class(&both, "Session")["held_by"][0]["root"], "retained");
    assert!(probes["heap"].is_null() && probes.mode == "windowed");
    assert_ne!(probes["verdict"], "stable", "{}", probes["reason"]);
}

#[test]
fn a_trace_scans_what_leaked_before_it() {
    let target = hoard::leaked(&mut hoard::command(Allocator::Glibc));
    let report = Trace::attach(target.pid(), &["--scan", "--pause"]).stop();
    assert!(report.process().sites.is_empty());
    hoard::assert_explained(report.process(), Allocator::Glibc, true);
}

#[test]
fn erasing_the_intervals_erases_the_censuses_too() {
    let target = shapes(Allocator::Glibc, "saw");
    let (daemon, pid) = (Daemon::start(&["--interval=200ms"]), target.pid().to_string());
    daemon.client(&["attach", &pid]).success();
    let first = || daemon.report(target.pid()).process()["heap"]["series_seconds"][0].as_f64();
    wait_until("a series", || first().is_some());
    let before = first();
    daemon.client(&["interval", &pid, "reset"]).success();
    wait_until("a later series", || first() > before);
}
