//! The client commands.

use memleak_tests::{Daemon, Report, http_get, run, wait_until};

use crate::support::{Home, json, report, service};

#[test]
fn a_trace_from_attach_to_detach() {
    let (mut target, daemon) = (service().start(), Daemon::start(&[]));
    let pid = &target.pid().to_string();
    assert_eq!(json(&daemon, &["attach", pid, "--exact"])["trace"]["mode"], "exact");
    daemon.client(&["attach", pid]);
    let other = run(&mut daemon.command(&["attach", pid, "--depth", "4"])).code(1);
    assert!(other.stderr.contains("already traced with other options"), "{other:?}");

    target.ask("leak 10 100");
    let site = report(&daemon, target.pid()).process().site("leak_blocks").clone();
    assert_eq!(site.live_bytes, 1000);
    let aged = json(&daemon, &["report", pid, "--min-age", "1h"]);
    assert_eq!(aged["processes"][0]["live_bytes"], 0);
    let stack = daemon.client(&["stack", &site.id[..6]]).stdout;
    assert!(stack.contains("leak_blocks") && stack.contains("service.c:"), "{stack}");
    assert_eq!(json(&daemon, &["stack", &site.id])["processes"][0]["sites"][0]["id"], site.id);
    let list = daemon.client(&["list"]).stdout;
    assert!(list.lines().nth(1).unwrap().contains("exact, 1000 B live"), "{list}");

    assert_eq!(json(&daemon, &["detach", pid])["trace"]["ended"], "signal");
    target.ask("leak 10 100");
    assert_eq!(report(&daemon, target.pid()).process().live_bytes, 1000);
    assert_eq!(daemon.report(target.pid()).process().live_bytes, 1000);
}

#[test]
fn a_baseline_leaves_only_the_change() {
    let mut target = service().start();
    let pid = &target.pid().to_string();
    let daemon = Daemon::start(&["--pid", pid, "--exact"]);
    let early = run(&mut daemon.command(&["report", pid, "--since-baseline"])).code(1);
    assert!(early.stderr.contains(&format!("memleak baseline {pid}")), "{early:?}");
    target.ask("leak 7 1024");
    target.ask("hold");
    assert_eq!(json(&daemon, &["baseline", pid])["trace"]["has_baseline"], true);
    target.ask("leak 2048 1024");
    let change = daemon.client(&["report", pid, "--since-baseline"]).stdout;
    assert!(change.contains("+2.0 MiB") && change.contains("leak_blocks"), "{change}");
    assert!(!change.contains("hold_text"), "{change}");
    let heap = change.lines().find(|line| line.contains("heap and arenas"));
    assert!(heap.is_some_and(|line| line.contains("+2.")), "{change}");
}

#[test]
fn intervals_are_opened_dropped_and_erased() {
    let mut target = service().start();
    let pid = &target.pid().to_string();
    let daemon = Daemon::start(&["--pid", pid, "--exact", "--interval", "1h"]);
    let survivors = || -> Vec<u64> {
        let report = report(&daemon, pid.parse().unwrap());
        let rows = report.process().site("leak_blocks")["intervals"].as_array().cloned();
        let live = rows.into_iter().flatten().map(|row| row["live_objects"].as_u64().unwrap());
        live.filter(|live| *live > 0).collect()
    };
    for count in [1, 2, 3] {
        target.ask(&format!("leak {count} 100"));
        daemon.client(&["interval", pid, "new"]);
    }
    assert_eq!(survivors(), [1, 2, 3]);
    daemon.client(&["interval", pid, "drop"]);
    assert_eq!(survivors(), [2, 3]);
    assert_eq!(json(&daemon, &["interval", pid, "reset"])["pid"], target.pid());
    assert_eq!(survivors(), [0; 0]);
}

#[test]
fn scans_reach_the_client_and_contents_go_nowhere_else() {
    let (home, mut target) = (Home::new(), service().start());
    let pid = &*target.pid().to_string();
    let (_daemon, port) = home.start(&["--pid", pid, "--exact"]);
    let address = target.ask("hold");
    // Enough for the dump to come in several pieces.
    target.ask("leak 10000 100");
    let dump = home.path("heap.jsonl");
    let scan = run(home.client(&["scan", pid, "--full"]).arg("--heap-dump").arg(&dump)).success();
    assert!(scan.stdout.contains("held_text"), "{scan:?}");
    let dump = std::fs::read_to_string(dump).unwrap();
    let lines = dump.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
    assert_eq!(lines.filter(|line| line["size"] == 100).count(), 10_000);

    let inspect = || home.client(&["inspect", pid, &address]);
    assert!(!run(&mut inspect()).success().stdout.contains("swordfish"));
    assert!(run(inspect().arg("--contents")).success().stdout.contains("swordfish"));
    run(&mut home.client(&["detach", pid])).success();
    let saved = std::fs::read_to_string(&home.saved()[0]).unwrap();
    for report in [http_get(port, "/api/v1/report").text(), saved] {
        assert!(report.contains("held_text") && !report.contains("swordfish"));
    }
}

#[test]
fn mistakes_are_answered_with_the_remedy() {
    let absent = run(&mut Home::new().client(&["list"])).code(1);
    assert!(absent.stderr.contains("Start one with `sudo memleak daemon`"), "{absent:?}");

    let (first, second) = (service().start(), service().start());
    let daemon = Daemon::start(&["--max-traced", "1", "--pid", &first.pid().to_string()]);
    let (pid, own) = (&*second.pid().to_string(), &*daemon.child.pid().to_string());
    for (args, expected) in [
        (["attach", "99999999"], "no such process"),
        (["attach", own], "the daemon itself"),
        (["attach", pid], "raise --max-traced"),
        (["detach", pid], "is not traced"),
        (["report", pid], "memleak attach"),
        (["stack", "zz"], "no site's id starts with zz"),
    ] {
        let refused = run(&mut daemon.command(&args)).code(1);
        assert!(refused.stderr.contains(expected), "{refused:?}");
    }
    let status = |path: &str| http_get(daemon.address.port(), path).status;
    assert_eq!(status(&format!("/api/v1/report?pid={pid}")), 404);
    assert_eq!(status("/debug/pprof/heap?pid=x"), 400);
}

#[test]
fn a_process_that_has_exited_gives_up_its_place() {
    let daemon = Daemon::start(&["--max-traced", "1"]);
    for _ in 0..3 {
        let mut target = service().start();
        let attach = ["attach", &target.pid().to_string()];
        wait_until("a place", || run(&mut daemon.command(&attach)).status.success());
        target.finish();
    }
    wait_until("three exits", || daemon.get("/metrics").contains("{reason=\"exit\"} 3"));
}

#[test]
fn an_attached_process_is_followed_through_fork_and_exec() {
    let (mut target, mut daemon) = (service().start(), Daemon::start(&["--interval", "100ms"]));
    daemon.client(&["attach", &target.pid().to_string(), "--exact", "--follow-forks"]);
    let child = target.ask_number("fork") as u32;
    daemon.child.wait_for_stderr(&format!("attached to {child}"));
    wait_until("the child's leak", || daemon.report(child).process().live_bytes > 0);

    target.ask("hold");
    assert_eq!(target.ask("exec"), "ready");
    wait_until("the new image's leak", || {
        target.ask("leak 1 100");
        let all = Report::parse(&daemon.get("/api/v1/report"));
        all.process_with(target.pid()).live_bytes_in("leak_blocks") > 0
    });
    assert!(report(&daemon, target.pid()).process().sites_in("hold_text").is_empty());
}
