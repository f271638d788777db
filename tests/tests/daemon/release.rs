//! The metrics and JSON fields of memleak 0.1 that only a live trace shows.

use std::collections::BTreeSet;

use memleak_tests::{
    Child, Daemon, Program,
    release::{assert_kept, fields},
    wait_for,
};
use regex::Regex;

use crate::support::json;

/// Each series as its name and its labels' names, sorted.
fn metrics(scrape: &str) -> BTreeSet<String> {
    let label = Regex::new(r#"[{,](\w+)=""#).unwrap();
    let describe = |line: &str| {
        let names = label.captures_iter(line).map(|found| found.extract::<1>().1[0]);
        let name = line.split(['{', ' ']).take(1);
        Vec::from_iter(name.chain(names.collect::<BTreeSet<_>>())).join(" ")
    };
    scrape.lines().map(describe).collect()
}

#[test]
fn metrics_listings_and_inspections_keep_their_names() {
    let mut target = Child::spawn(Program::new("daemon/server.cpp").command().arg("40000"));
    let pid = target.pid().to_string();
    let daemon = Daemon::start(&["--pid", &pid, "--exact", "--interval", "100ms"]);
    let scrape = wait_for("a leak, and the time that it leaves", || {
        let all = ["memleak_time_to_limit_seconds{", "function=\"open_session"];
        Some(daemon.get("/metrics")).filter(|scrape| all.iter().all(|it| scrape.contains(it)))
    });
    assert_kept("metric", &metrics(&scrape));
    assert_kept("listing", &fields([json(&daemon, &["list"])]));

    let report = json(&daemon, &["scan", &pid]);
    let sites = report["processes"][0]["sites"].as_array().unwrap().iter();
    let blocks = sites.filter_map(|site| site["scan"]["example_address"].as_u64());
    let inspect =
        |block: u64| json(&daemon, &["inspect", &pid, &block.to_string(), "--contents=8"]);
    assert_kept("inspection", &fields(blocks.map(inspect)));
    assert!(target.is_running());
}
