//! `--pid`, `--name` and `--cgroup`.

use std::{os::unix::fs::symlink, process::Command, time::Duration};

use memleak_tests::{Cgroup, Child, Daemon, Program, in_pid_namespace, run, wait_for, wait_until};

use crate::support::{Home, listed, port_of, report, service, text};

#[test]
fn a_name_picks_up_a_restarted_service_but_not_a_detached_one() {
    in_pid_namespace(|| {
        let (first, dismissed) = (service().start(), service().start());
        let mut daemon = Daemon::start(&["--name", "^service$", "--interval", "100ms"]);
        for process in [&first, &dismissed] {
            daemon.child.wait_for_stderr(&format!("attached to {}", process.pid()));
        }
        daemon.client(&["detach", &dismissed.pid().to_string()]);
        drop(first);
        let second = service().start();
        daemon.child.wait_for_stderr(&format!("attached to {}", second.pid()));
        assert_eq!(daemon.child.stderr().matches("attached to").count(), 3);
    });
}

#[test]
fn a_cgroup_picks_up_newcomers_and_gives_their_container_and_limit() {
    in_pid_namespace(|| {
        let (pod, container) = ("0f3c9a52-7d1e-4b6a-9c08-5e2d41b7a6f3", "ab12".repeat(16));
        let cgroup = Cgroup::new(&format!("pod{pod}:cri-containerd:{container}"), 1 << 30);
        let (mut inside, _outside) = (service().start(), service().start());
        let mut daemon = Daemon::start(&["--cgroup", text(&cgroup.folder), "--interval", "100ms"]);
        cgroup.add(&inside);
        daemon.child.wait_for_stderr(&format!("attached to {}", inside.pid()));
        inside.ask("drip 10000");
        let entry = wait_for("a time to the limit", || {
            let entry = listed(daemon.address.port(), inside.pid());
            entry["time_to_limit_seconds"].is_number().then_some(entry)
        });
        assert_eq!((&entry["limit_bytes"], &entry["threads"]), (&(1 << 30).into(), &2.into()));
        let rate = entry["resident_growth_bytes_per_second"].as_f64().unwrap();
        let room = rate * entry["time_to_limit_seconds"].as_f64().unwrap();
        assert!((0.7..=1.0).contains(&(room / f64::from(1 << 30))), "{entry}");
        wait_until("its labels", || {
            let scrape = daemon.get("/metrics");
            scrape.contains(&format!("container=\"{container}\""))
                && scrape.contains(&format!("pod=\"{pod}\""))
        });
        assert_eq!(daemon.child.stderr().matches("attached to").count(), 1);
    });
}

#[test]
fn a_daemon_in_a_containers_cgroup_namespace_sees_the_hosts_paths() {
    in_pid_namespace(|| {
        let (own, other) = (Cgroup::new("own", 1 << 30), Cgroup::new("other", 1 << 29));
        let (home, target) = (Home::new(), service().start());
        other.add(&target);
        let (mut shell, daemon) = (Command::new("sh"), home.daemon(&["--interval", "100ms"]));
        shell.args(["-c", r#"read moved && exec unshare --cgroup "$@""#, "sh"]);
        let mut daemon = Child::spawn(shell.arg(daemon.get_program()).args(daemon.get_args()));
        own.add(&daemon);
        daemon.send("moved");
        let entry = listed(port_of(&mut daemon), target.pid());
        assert_eq!(entry["limit_bytes"], 1 << 29);
        assert!(text(&other.folder).ends_with(entry["cgroup"].as_str().unwrap()), "{entry}");
    });
}

#[test]
fn a_missing_pid_is_fatal_only_when_nothing_else_is_selected() {
    let alone = run(&mut Home::new().daemon(&["--pid", "99999999"])).code(1);
    assert!(alone.stderr.contains("no such process: 99999999"), "{alone:?}");
    let target = service().start();
    let mut daemon = Daemon::start(&["--pid", "99999999", "--pid", &target.pid().to_string()]);
    daemon.child.wait_for_stderr("no such process: 99999999");
    daemon.child.wait_for_stderr(&format!("attached to {}", target.pid()));
}

#[test]
fn a_process_that_becomes_an_excluded_program_is_let_go() {
    in_pid_namespace(|| {
        let home = Home::new();
        let [wrapper, precious] = ["app-wrapper", "app-precious"].map(|name| home.path(name));
        let life = Program::new("tracer/life.c").build();
        [&wrapper, &precious].iter().for_each(|name| symlink(&life, name).unwrap());
        let mut target = Child::ready(&mut Command::new(&wrapper));
        let options = ["--name", "^app-", "--exclude-name", "precious", "--interval", "1h"];
        let mut daemon = Daemon::start(&options);
        daemon.child.wait_for_stderr(&format!("attached to {}", target.pid()));
        // Past its youth, a process is read only once an interval.
        std::thread::sleep(Duration::from_secs(4));
        target.ask(&format!("exec {}", precious.display()));
        daemon.child.wait_for_stderr(&format!("stopped tracing {}", target.pid()));
        let later = Child::ready(&mut Command::new(&wrapper));
        daemon.child.wait_for_stderr(&format!("attached to {}", later.pid()));
        assert_eq!(daemon.child.stderr().matches("attached to").count(), 2);
    });
}

#[test]
fn an_excluded_child_is_not_followed() {
    let mut target = Program::new("tracer/life.c").start();
    let (parent, child) = (target.pid(), target.ask_number("fork"));
    let daemon =
        Daemon::start(&["--pid", &parent.to_string(), "--follow-forks", "--exclude-name", "life"]);
    let refusal = format!("process {child} is excluded");
    wait_until("the refusal", || {
        report(&daemon, parent).process().warnings.concat().contains(&refusal)
    });
    assert_eq!(daemon.child.stderr().matches("attached to").count(), 1);
}
