//! `scan` and `inspect` through the daemon, the exports, and mistakes.

use std::{fs, process::Command};

use memleak_tests::{Daemon, Program, Report, Trace, memleak, run};
use serde_json::Value;

use crate::holder;

#[test]
fn the_daemon_scans_inspects_and_exports() {
    let mut target = Program::new("holders/list.c").start();
    let (daemon, pid) = (Daemon::start(&[]), target.pid().to_string());
    daemon.client(&["attach", &pid, "--exact"]);
    target.ask("subscribe 100");
    let body = target.ask_number("address");

    let folder = tempfile::tempdir().unwrap();
    let exports = ["--graph", "sites.dot", "--heap-dump", "heap.jsonl"];
    let text =
        run(daemon.command(&["scan", &pid, "--full"]).args(exports).current_dir(&folder)).success();
    let sentence = "50.0 KiB from make_body, held by 100 blocks from subscribe, \
                    held by the global `subscribers`";
    assert!(text.stdout.contains(sentence), "{}", text.stdout);
    let drawn = run(Command::new("dot").args(["-Tplain", "sites.dot"]).current_dir(&folder));
    assert!(drawn.success().stdout.contains("subscribers"));
    let dump = fs::read_to_string(folder.path().join("heap.jsonl")).unwrap();
    let blocks: Vec<Value> = dump.lines().map(|line| line.parse().unwrap()).collect();
    let head = blocks.iter().find(|block| block["roots"][0] == "subscribers").unwrap();
    assert_eq!((blocks.len(), head["size"].as_u64()), (200, Some(16)));
    assert!(head["references"].as_array().unwrap().contains(&body.into()));

    let report = Report::parse(&daemon.client(&["scan", &pid, "--pause", "--format=json"]).stdout);
    assert_eq!(holder(report.process(), "make_body")["root"], "subscribers");

    let inside = format!("{:#x}", body + 9);
    let plain = daemon.client(&["inspect", &pid, &inside]).stdout;
    for part in ["512 bytes", "make_body", "a block from subscribe", "the global `subscribers`"] {
        assert!(plain.contains(part), "{part}: {plain}");
    }
    assert!(daemon.client(&["inspect", &pid, &inside, "--contents"]).stdout.contains("a secret"));
    let served = daemon.get(&format!("/api/v1/report?pid={pid}"));
    assert!(!plain.contains("secret") && !served.contains("secret"));

    let error = run(&mut daemon.command(&["inspect", &pid, "0x10"])).code(1).stderr;
    assert!(error.contains("0x10 is in no block"), "{error}");
}

#[test]
fn an_unknown_weak_root_is_an_error_that_keeps_the_report() {
    let command = Program::new("holders/list.c").command();
    let mut trace = Trace::launch(&["--scan", "--weak", "subscriber"], &command);
    assert!(trace.child.finish().code(1).stderr.contains("--weak subscriber: "));
    assert!(trace.report().process().live_bytes_in("make_value") > 0);
}

#[test]
fn mistaken_options_fail_before_the_command_runs() {
    for option in ["--pause", "--weak=x", "--graph=x", "--heap-dump=x"] {
        let error = run(&mut memleak(&["trace", option, "--", "echo", "ran"])).code(2).stderr;
        assert!(error.contains("--scan"), "{error}");
    }
    let unwritable = ["trace", "--scan", "--graph", "/proc/graph", "--", "echo", "ran"];
    let failed = run(&mut memleak(&unwritable)).code(1);
    assert!(failed.stdout.is_empty() && failed.stderr.contains("cannot write to /proc/graph"));
}
