//! The daemon where the kernel programs cannot be loaded.

use std::process::Command;

use memleak_tests::{
    Child, Program, Report, http_get, in_pid_namespace, run, wait_for, wait_until,
};

use crate::{
    privileges::as_nobody,
    support::{Home, check_with_promtool, listed, pid_label, port_of, series, service},
};

fn sandboxed(home: &Home, options: &[&str]) -> Child {
    let (mut command, daemon) = (Program::new("census/sandbox.c").command(), home.daemon(options));
    Child::spawn(command.arg(daemon.get_program()).args(daemon.get_args()))
}

fn report(port: u16, target: &Child) -> Report {
    Report::parse(&http_get(port, &format!("/api/v1/report?pid={}", target.pid())).text())
}

#[test]
fn a_user_attaches_to_their_own_process_scans_it_and_keeps_it_across_a_restart() {
    let home = Home::of_nobody();
    let mut target = Child::ready(Program::new("census/guarded.c").command().arg("open"));
    let pid = target.pid().to_string();
    let start =
        || Child::spawn(&mut as_nobody(&home, &["daemon", "--web.listen-address", "127.0.0.1:0"]));
    let client = |args: &[&str]| run(&mut as_nobody(&home, args));
    let mut daemon = start();
    let port = port_of(&mut daemon);
    for _ in 0..2 {
        let attached = client(&["attach", &pid]).success();
        assert!(attached.stdout.starts_with("counting the heap of"), "{attached:?}");
        assert!(attached.stderr.contains("no allocating line"), "{attached:?}");
    }
    assert_eq!(daemon.stderr().matches("CAP_BPF").count(), 1, "{}", daemon.stderr());
    assert_eq!(report(port, &target).process()["verdict"], "unknown");

    target.ask("lose 500");
    let scan = client(&["scan", &pid, "--fail-on", "unreachable"]).code(3).stdout;
    assert!(scan.contains("unreachable") && scan.contains("CAP_BPF"), "{scan}");
    assert_eq!(report(port, &target).process()["verdict"], "leaking");
    assert!(client(&["inspect", &pid, "0x1000"]).code(1).stderr.contains("CAP_BPF"));

    daemon.signal(libc::SIGTERM);
    daemon.finish().success();
    let mut daemon = start();
    let port = port_of(&mut daemon);
    daemon.wait_for_stderr(&format!("counting the heap of {pid}"));
    wait_until("the gap", || report(port, &target).process().warnings.concat().contains("gap"));
    client(&["detach", &pid]).success();
    assert_eq!(listed(port, target.pid())["counting"], false);
}

#[test]
fn auto_finds_a_leak_and_its_holder_by_the_census() {
    in_pid_namespace(|| {
        let (home, mut target) = (Home::new(), service().start());
        target.ask("gather 10000");
        let options = ["--auto", "--interval", "200ms", "--exclude-name", "^daemon-"];
        let mut daemon = sandboxed(&home, &options);
        let port = port_of(&mut daemon);
        let scrape = wait_for("the holder", || {
            Some(http_get(port, "/metrics").text()).filter(|it| it.contains("gathered"))
        });
        check_with_promtool(&scrape);
        let rates = series(&scrape, "memleak_leak_growth_bytes_per_second", &[&pid_label(&target)]);
        assert!(rates.iter().sum::<f64>() > 1e6, "{scrape}");
        assert_eq!(series(&scrape, "memleak_probes_unavailable", &[]), [1.0]);
        wait_until("the scan", || report(port, &target).process()["scan"].is_object());
        assert!(report(port, &target).process().warnings.concat().contains("no probes"));
        let log = daemon.stderr();
        assert!(
            log.matches("no probes, so").count() == 1 && !log.contains("cannot trace"),
            "{log}"
        );
    });
}

#[test]
fn a_selector_counts_through_an_exec_to_the_exit() {
    in_pid_namespace(|| {
        let (home, mut target) = (Home::new(), service().start());
        let mut daemon = sandboxed(&home, &["--name", "^service$", "--interval", "100ms"]);
        let (port, pid) = (port_of(&mut daemon), target.pid());
        let counts = |daemon: &Child| daemon.stderr().matches("counting the heap of").count();
        wait_until("a count", || counts(&daemon) == 1);
        target.ask("exec");
        wait_until("another", || counts(&daemon) == 2);
        target.ask("drip 4000");
        wait_until("its verdict", || listed(port, pid)["census"]["verdict"] == "leaking");
        target.finish();
        wait_until("its end", || listed(port, pid)["census"]["ended"] == "exit");
        assert_eq!((counts(&daemon), home.saved().is_empty()), (2, false));
    });
}

#[test]
fn counts_keep_to_the_limit_on_traces() {
    let (home, targets) = (Home::new(), [service().start(), service().start()]);
    let [first, second] = targets.each_ref().map(|it| it.pid().to_string());
    let mut daemon = sandboxed(&home, &["--pid", &first, "--max-traced", "1"]);
    port_of(&mut daemon);
    let attach = |pid: &str| -> Command { home.client(&["attach", pid]) };
    run(&mut attach(&first)).success();
    assert!(run(&mut attach(&second)).code(1).stderr.contains("--max-traced"));
}
