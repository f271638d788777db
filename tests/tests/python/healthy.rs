//! Services that do not leak, though something in them grows for a while.

use memleak_tests::{Daemon, Process, wait_for};

use crate::{class, start};

/// Its report, once it has had so many censuses.
fn watch(line: &str, censuses: u64) -> Process {
    let (target, daemon) = (start(line), Daemon::start(&["--interval=500ms"]));
    daemon.client(&["attach", &target.pid().to_string()]).success();
    wait_for("enough censuses", || {
        let process = daemon.report(target.pid()).process().clone();
        (process["heap"]["censuses"].as_u64() >= Some(censuses)).then_some(process)
    })
}

#[track_caller]
fn check(line: &str) -> Process {
    let process = watch(line, 20);
    assert_ne!(process["verdict"], "leaking", "{}\n{}", process["reason"], process.summary());
    process
}

#[test]
fn a_full_cache_whose_entries_outlive_the_trace() {
    assert_eq!(class(&check("service.py bounded"), "billing.Invoice")["verdict"], "stable");
}

#[test]
fn imports_at_start_up() {
    check("service.py imports");
}

#[test]
fn garbage_that_piles_up_between_collections() {
    let process = check("service.py cycles");
    let links = class(&process, "billing.Link");
    assert!(links["reason"].as_str().unwrap().contains("wait for the collector"), "{links}");
}

#[test]
fn the_same_is_a_leak_with_the_collector_off() {
    let process = watch("service.py uncollected", 12);
    let links = class(&process, "billing.Link");
    assert_eq!(
        (&links["verdict"], &links["held_by"][0]["root_kind"]),
        (&"leaking".into(), &"uncollected".into())
    );
}
