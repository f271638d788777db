//! The time that is left, against the kernel's own kill.

use std::time::{Duration, Instant};

use memleak_tests::{Cgroup, Child, Trace, servers::Prefork, wait_until};

use crate::{assert_within, trace};

/// Four workers, which reach 64 MiB together in about 50 seconds.
const SHARING: Prefork =
    Prefork { workers: 4, life_ms: 0, rate: 1000, leaks: 80, size: 4000, preload_mib: 0 };

#[test]
fn workers_that_share_a_limit_reach_it_when_it_was_foretold() {
    let cgroup = Cgroup::new("shared", 64 << 20);
    let server = Child::ready(&mut cgroup.enclose(&SHARING.command()));
    let children = format!("/proc/{0}/task/{0}/children", server.pid());
    let workers = || std::fs::read_to_string(&children).unwrap();
    let first = workers();
    let worker = first.split(' ').next().unwrap();
    let alone = Trace::attach(worker.parse().unwrap(), &["--duration", "25s"]);
    let began = Instant::now();
    let (report, text) = trace(&format!("--tree {} --duration 25s", server.pid()), 0);
    let alone = alone.finish();
    wait_until("the kill", || workers() != first);
    let left = (began.elapsed() - Duration::from_secs(25)).as_secs_f64();
    assert_within(&report.service()["time_to_limit_seconds"], left, 0.2);
    assert!(text.contains("reached in about"));
    // By its own rate, one worker would have four times as long.
    assert_within(&alone.process()["time_to_limit_seconds"], left, 0.2);
}

#[test]
fn workers_that_are_replaced_in_time_never_reach_it() {
    let cgroup = Cgroup::new("replaced", 64 << 20);
    let prefork = Prefork { life_ms: 5000, ..SHARING };
    let server = Child::ready(&mut cgroup.enclose(&prefork.command()));
    let (report, _) = trace(&format!("--tree {} --duration 35s", server.pid()), 0);
    let service = report.service();
    assert_eq!(service["verdict"], "leaking");
    assert_eq!(service["memory_limit"]["limit_bytes"], 64 << 20);
    assert!(service["time_to_limit_seconds"].is_null());
}
