//! The daemon with few privileges, or none.

use std::{fs, os::unix::process::CommandExt, process::Command};

use memleak_tests::{Child, Report, Site, in_pid_namespace, run, wait_until};

use crate::support::{Home, NOBODY, deployed, listed, port_of, service, text};

pub fn as_nobody(home: &Home, args: &[&str]) -> Command {
    let mut command = Command::new(home.path("binary"));
    command.args(args).uid(NOBODY).gid(NOBODY).env_clear();
    command.envs(["XDG_RUNTIME_DIR", "XDG_STATE_HOME"].map(|name| (name, home.path(""))));
    command
}

#[test]
fn with_no_privileges_two_daemons_watch_from_the_users_own_folders() {
    in_pid_namespace(|| {
        let (home, mut target) = (Home::of_nobody(), service().start());
        target.ask("drip 10000");
        let args = ["daemon", "--web.listen-address", "127.0.0.1:0", "--interval", "100ms"];
        let mut first = Child::spawn(&mut as_nobody(&home, &args));
        let port = port_of(&mut first);
        let mut second = Child::spawn(&mut as_nobody(&home, &args));
        let line = second.wait_for_stderr("listening on");
        for path in ["memleak/memleak-2.sock", "memleak-2"] {
            assert!(line.contains(text(&home.path(path))), "{line}");
        }

        wait_until("growth", || listed(port, target.pid())["growing"] == true);
        let list = || run(&mut as_nobody(&home, &["list"])).success().stdout;
        wait_until("the list to say so", || list().contains("not traced, growing"));
        let refused = run(&mut as_nobody(&home, &["attach", &target.pid().to_string()])).code(1);
        assert!(refused.stderr.contains("another user"), "{refused:?}");
        let pointless = run(as_nobody(&home, &args).args(["--auto", "--no-census"])).code(1);
        assert!(pointless.stderr.contains("CAP_BPF"), "{pointless:?}");
    });
}

#[test]
fn another_user_cannot_steer_even_if_the_socket_is_opened_up() {
    let home = Home::of_nobody();
    let _daemon = home.start(&[]);
    let list = || run(as_nobody(&home, &["list", "--socket"]).arg(home.path("socket"))).code(1);
    assert!(list().stderr.contains("try again with sudo"));
    run(Command::new("chmod").arg("666").arg(home.path("socket"))).success();
    assert!(list().stderr.contains("only the daemon's own user may steer it"));
}

/// Whether root, with only these capabilities, can trace, name and scan another user's private program.
fn suffice(capabilities: &[String]) -> bool {
    let (home, theirs) = (Home::new(), Home::new());
    let program = theirs.path("service");
    run(Command::new("install").args(["-m", "700"]).arg(service().build()).arg(&program)).success();
    let libc = memleak_tests::system_library("libc.so.6");
    run(Command::new("install").arg(libc).arg(theirs.path(""))).success();
    run(Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(theirs.path(""))).success();
    let mut command = Command::new(&program);
    command.env("LD_LIBRARY_PATH", theirs.path("")).uid(NOBODY).gid(NOBODY);
    let mut target = Child::ready(&mut command);
    // As after an upgrade.
    fs::remove_file(theirs.path("libc.so.6")).unwrap();

    let (mut command, daemon) = (Command::new("setpriv"), home.daemon(&[]));
    command.args(["--inh-caps=-all", "--no-new-privs"]);
    command.arg(format!("--bounding-set=-all,+{}", capabilities.join(",+")));
    let mut daemon = Child::spawn(command.arg(daemon.get_program()).args(daemon.get_args()));
    port_of(&mut daemon);
    let pid = target.pid().to_string();
    if !run(&mut home.client(&["attach", &pid, "--exact"])).stdout.starts_with("attached to") {
        return false;
    }
    target.ask("hold");
    let scan = run(&mut home.client(&["scan", &pid, "--pause", "--format", "json"]));
    let held = |site: &&Site| site["held_by"][0]["root"] == "held_text";
    scan.status.success()
        && Report::parse(&scan.stdout).process().sites_in("hold_text").iter().any(held)
}

#[test]
fn the_daemon_sets_capabilities_let_the_reader_run_ahead() {
    let manifest = fs::read_to_string(deployed("kubernetes/memleak.yaml")).unwrap();
    let list = manifest.lines().find_map(|line| line.trim().strip_prefix("add: [")).unwrap();
    let list = list.trim_end_matches(']').to_lowercase().replace(", ", ",+");
    let (home, target) = (Home::new(), service().start());
    let (mut command, daemon) = (Command::new("prlimit"), home.daemon(&[]));
    command.args([
        "--nice=0",
        "setpriv",
        "--inh-caps=-all",
        &format!("--bounding-set=-all,+{list}"),
    ]);
    let mut daemon = Child::spawn(command.arg(daemon.get_program()).args(daemon.get_args()));
    port_of(&mut daemon);
    run(&mut home.client(&["attach", &target.pid().to_string()])).success();
    let daemon = procfs::process::Process::new(daemon.pid() as i32).unwrap();
    wait_until("the reader's priority", || {
        let mut threads = daemon.tasks().unwrap().flatten().flat_map(|it| it.stat());
        threads.any(|it| it.comm == "reader" && it.nice < 0)
    });
}

#[test]
fn the_units_capabilities_suffice_and_each_is_needed() {
    let unit = fs::read_to_string(deployed("systemd/memleak.service")).unwrap();
    let line = unit.lines().find_map(|line| line.strip_prefix("CapabilityBoundingSet=")).unwrap();
    let all: Vec<_> = line.split(' ').map(|name| name["CAP_".len()..].to_lowercase()).collect();
    assert!(suffice(&all));
    for needed in &all {
        let rest: Vec<_> = all.iter().filter(|other| *other != needed).cloned().collect();
        assert!(!suffice(&rest), "{needed} is not needed");
    }
}
