//! What `list` and `report` say of a program that is gone.

use memleak_tests::{Child, Daemon, http_get, run, wait_for, wait_until};
use serde_json::Value;

use crate::support::{Home, json, listed, service};

fn leaking(daemon: &Daemon) -> Child {
    let mut target = service().start();
    target.ask("drip 1000");
    daemon.client(&["attach", &target.pid().to_string(), "--exact"]);
    wait_until("a verdict", || {
        listed(daemon.address.port(), target.pid())["trace"]["verdict"] == "leaking"
    });
    target
}

#[test]
fn a_crash_an_exec_and_a_kill_are_told_apart_and_rank_below_the_living() {
    let daemon = Daemon::start(&["--interval", "200ms"]);
    let [mut crashed, mut execed, mut killed, living] = [(); 4].map(|()| leaking(&daemon));
    for detached in [&execed, &killed] {
        daemon.client(&["detach", &detached.pid().to_string()]);
    }
    crashed.signal(libc::SIGSEGV);
    killed.signal(libc::SIGTERM);
    execed.ask("exec");

    let rows = wait_for("three ends", || {
        let rows = json(&daemon, &["list"])["processes"].as_array().unwrap().clone();
        (rows.iter().filter(|row| row["fate"].is_object()).count() == 3).then_some(rows)
    });
    assert_eq!(rows[0]["pid"], living.pid());
    let of_exec = Vec::from_iter(rows.iter().filter(|row| row["pid"] == execed.pid()));
    let shown = |row: &&Value| (row["running"] == true, row["findings"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(of_exec.iter().map(shown)), [(false, 1), (true, 0)]);

    let list = daemon.client(&["list"]).stdout;
    for words in
        ["crashed (SIGSEGV) at 20", "ran another program at 20", "was killed (SIGTERM) at 20"]
    {
        assert!(
            list.lines().any(|it| it.contains(words) && it.contains("was leaking in drip_blocks")),
            "{list}"
        );
    }
    assert_eq!(daemon.get("/metrics").matches("memleak_leak_growth_bytes_per_second{").count(), 1);
}

#[test]
fn a_new_daemon_lists_and_serves_what_the_last_one_saved() {
    let (home, mut target) = (Home::new(), service().start());
    let pid = target.pid().to_string();
    let (mut first, _) = home.start(&["--pid", &pid]);
    target.signal(libc::SIGABRT);
    first.wait_for_stderr("it crashed (SIGABRT)");
    first.signal(libc::SIGTERM);
    first.finish().success();

    let (_second, port) = home.start(&[]);
    let list = || run(&mut home.client(&["list"])).success().stdout;
    let text =
        wait_for("the saved report", || Some(list()).filter(|it| it.contains("Earlier reports")));
    let name = home.saved()[0].file_name().unwrap().to_str().unwrap().to_owned();
    assert!(text.contains("crashed (SIGABRT) at") && text.contains(&name), "{text}");
    let report = run(&mut home.client(&["report", &pid, "--format", "json"])).success().stdout;
    assert!(report.contains("SIGABRT") && report.contains(&name));
    assert!(http_get(port, &format!("/api/v1/report?saved={name}")).text().contains("SIGABRT"));
    assert_eq!(http_get(port, "/api/v1/report?saved=../socket").status, 404);
}
