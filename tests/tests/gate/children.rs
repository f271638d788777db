//! Whose processes a gate judges, and what it says of the others.

use std::process::Command;

use memleak_tests::{Trace, run, servers::Prefork};

use crate::{gate, suite_path};

fn shell(options: &str, script: &str) -> Trace {
    Trace::start(|memleak| _ = memleak.args(options.split(' ')).args(["--", "sh", "-c", script]))
}

#[test]
fn a_master_whose_workers_grow_does_not_pass() {
    let server = Prefork { life_ms: 60_000, size: 2000, ..Prefork::default() }.start();
    let mut trace = Trace::attach(server.pid(), &["--duration", "8s", "--fail-on", "leaking"]);
    let (stderr, remedy) =
        (trace.child.finish().code(1).stderr, format!("--tree {}", server.pid()));
    assert!(stderr.contains("kept growing") && stderr.contains(&remedy), "{stderr}");
    let report = trace.report();
    assert_eq!(report.process()["untraced_children"]["count"], 4);
    assert!(report.process().warnings.concat().contains(&remedy));
}

#[test]
fn nor_does_a_command_whose_growing_child_was_not_followed() {
    let mut trace =
        shell("--fail-on leaking --no-follow-forks", &format!("{} leaky; true", suite_path()));
    assert!(trace.child.finish().code(1).stderr.contains("--follow-forks"));
}

#[test]
fn only_the_named_programs_are_judged() {
    let script = format!("{} lossy 5; sort /etc/passwd > /dev/null", suite_path());
    let only =
        |names: &str| shell(&format!("--scan --fail-on unreachable --only {names}"), &script);
    assert!(
        only("^suite$")
            .child
            .finish()
            .code(3)
            .stderr
            .contains("4.0 KiB unreachable from open_fixture")
    );
    let mut other = only("^sort$");
    assert!(!other.child.finish().stderr.contains("open_fixture"));
    assert_eq!(other.report().process().comm, "sort");
    assert!(only("absent").child.finish().code(1).stderr.contains("no program that matches"));
}

#[test]
fn a_daemon_that_is_left_behind_does_not_hold_the_gate_up() {
    memleak_tests::in_pid_namespace(|| {
        let script =
            format!("{0} clean 200 < /dev/null > /dev/null 2>&1 & {0} clean 5", suite_path());
        let report = shell("--fail-on leaking", &script).finish();
        assert!(report.processes.iter().any(|it| it.comm == "suite" && it["fate"].is_null()));
    });
}

#[test]
fn an_installed_server_that_a_recipe_leaves_running_is_judged_by_whose_code_it_is() {
    memleak_tests::in_pid_namespace(|| {
        let home = tempfile::tempdir().unwrap();
        let bin = home.path().join("bin");
        let mut install = Command::new("install");
        run(install.arg("-D").arg(suite_path()).arg(bin.join("server"))).success();
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        let script = "sh -c 'server leaky 1000 > /dev/null 2>&1 &'; sleep 25";
        let mut trace = Trace::start(|memleak| {
            memleak.args(["--fail-on", "leaking", "--", "sh", "-c", script]).env("PATH", &path);
        });
        assert!(trace.child.finish().code(3).stderr.contains("is leaking in open_fixture"));
    });
}

#[test]
fn the_commands_own_failure_is_passed_on() {
    let mut trace = gate("--fail-on leaking", "false");
    trace.child.finish().code(1);
    assert_eq!(trace.report().process()["fate"]["status"], 1);
}
