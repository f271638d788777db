//! Workers that are replaced before any one of them can be judged.

use memleak_tests::{
    Report, memleak, run,
    servers::{Prefork, is_the_leak},
};

use crate::{assert_within, only_finding, trace};

#[test]
fn workers_that_live_eight_seconds_add_up_to_one_finding() {
    let (prefork, folder) = (Prefork::default(), tempfile::tempdir().unwrap());
    let server = prefork.start();
    let words = format!("--tree {} --duration 40s --fail-on leaking", server.pid());
    let (report, text) = trace(&words, 3);
    let finding = only_finding(&report);
    assert!(is_the_leak(&finding["frame"], "prefork.c"));
    assert_within(&finding["growth_bytes_per_second"], prefork.leak_rate(), 0.2);
    assert_within(&report.service()["life_seconds"], 8.0, 0.2);
    assert!(text.starts_with("prefork (") && text.lines().count() <= 40);

    let [saved, known] = ["report.json", "known.supp"].map(|name| folder.path().join(name));
    let json = serde_json::json!({"schema": 1, "processes": [], "services": report.services});
    std::fs::write(&saved, json.to_string()).unwrap();
    std::fs::write(&known, "leak:audit\n").unwrap();
    let mut gate = memleak(&["show", "--fail-on", "leaking"]);
    run(gate.arg(&saved)).code(3);
    run(gate.arg("--suppressions").arg(&known)).success();
}

#[test]
fn workers_that_only_warm_up_are_stable() {
    let server = Prefork { leaks: 0, ..Prefork::default() }.start();
    let (report, _) =
        trace(&format!("--tree {} --duration 30s --fail-on leaking", server.pid()), 0);
    assert_eq!(report.service()["verdict"], "stable");
}

#[test]
fn censuses_alone_name_the_type_and_a_scan_its_holder() {
    let server = Prefork { life_ms: 5000, ..Prefork::default() }.start();
    let words = ["heap", "--tree", &server.pid().to_string(), "--duration", "20s", "--scan"];
    let text = run(&mut memleak(&words)).success().stdout;
    assert!(text.contains("\n  leaking  record\n"), "{text}");
    assert!(text.contains("\n  held by  the global `audit_log[...]`\n"), "{text}");
    assert_eq!(text.matches("\n  leaking  ").count(), 1, "{text}");
}

#[test]
fn followed_forks_are_one_service_too() {
    let server = Prefork::default().start();
    let (report, text) = trace(&format!("-p {} --follow-forks --duration 30s", server.pid()), 0);
    assert!(is_the_leak(&only_finding(&report)["frame"], "prefork.c"));
    assert!(report.processes.len() > 12 && text.lines().count() <= 40);
}

#[test]
fn a_few_of_many_workers_stand_for_them_all() {
    let prefork = Prefork { workers: 60, life_ms: 0, rate: 200, ..Prefork::default() };
    let server = prefork.start();
    let (report, _) = trace(&format!("--tree {} --duration 30s", server.pid()), 0);
    let (service, finding) = (report.service(), only_finding(&report));
    assert_within(&finding["growth_bytes_per_second"], prefork.leak_rate(), 0.2);
    assert_eq!(service["running_pids"].as_array().unwrap().len(), 61);
    let is_probed = |pid: &&serde_json::Value| {
        std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains("[uprobes")
    };
    assert!(service["pids"].as_array().unwrap().iter().filter(is_probed).count() < 20);
}

#[test]
fn what_was_loaded_before_the_fork_counts_once() {
    let server = Prefork { workers: 8, life_ms: 0, preload_mib: 64, ..Prefork::default() }.start();
    let mut heap = memleak(&["heap", "--tree", &server.pid().to_string(), "--format", "json"]);
    let report = Report::parse(&run(&mut heap).success().stdout);
    let (service, preloaded) = (report.service(), f64::from(64 << 20));
    assert_eq!((report.processes.len(), &service["verdict"]), (9, &"unknown".into()));
    assert_within(&service["resident_bytes"], preloaded, 0.1);
    assert_within(&service["pools"][0]["sum"]["heap"]["used_bytes"], preloaded, 0.1);
}
