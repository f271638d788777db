//! Starting, sharing a machine, and stopping.

use std::os::unix::{fs::PermissionsExt, net::UnixDatagram};

use memleak_tests::{Child, memleak, run};
use serde_json::Value;

use crate::support::{Home, service, text};

#[test]
fn tells_systemd_logs_json_and_cleans_up() {
    let (home, target) = (Home::new(), service().start());
    let systemd = UnixDatagram::bind(home.path("notify")).unwrap();
    systemd.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    let next = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    let mut command = home.daemon(&["--log.format", "json", "--pid", &target.pid().to_string()]);
    let mut daemon = Child::spawn(command.env("NOTIFY_SOCKET", home.path("notify")));
    assert_eq!(next(), "READY=1");
    run(&mut home.client(&["list"])).success();
    assert_eq!(home.path("socket").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    daemon.signal(libc::SIGTERM);
    assert_eq!(next(), "STOPPING=1");
    let finished = daemon.finish().success();
    assert!(finished.stdout.is_empty() && !home.path("socket").exists());
    let lines: Vec<Value> = finished.stderr.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[0]["message"], format!("attached to {}", target.pid()));
    assert_eq!(home.saved().len(), 1);
}

#[test]
fn a_second_daemon_takes_nothing_from_the_first() {
    let (home, other) = (Home::new(), Home::new());
    let (_first, port) = home.start(&[]);
    let (taken, file) = (format!("127.0.0.1:{port}"), other.write("notes", "mine"));
    let [socket, state] = ["socket", "state"].map(|name| [home.path(name), other.path(name)]);
    for (address, socket, state, expected) in [
        (&*taken, text(&socket[1]), &state[1], "--web.listen-address"),
        ("127.0.0.1:0", text(&socket[0]), &state[1], "--socket: another daemon has it"),
        ("127.0.0.1:0", text(&socket[1]), &state[0], "--state-dir: another daemon has it"),
        ("127.0.0.1:0", &file, &state[1], "not a socket"),
    ] {
        let mut second = memleak(&["daemon", "--web.listen-address", address, "--socket", socket]);
        let refused = run(second.arg("--state-dir").arg(state)).code(1);
        assert!(refused.stderr.contains(expected), "{refused:?}");
    }
    run(&mut home.client(&["list"])).success();
    assert_eq!(std::fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn flags_override_the_file() {
    let home = Home::new();
    let file = "\u{feff}interval = '9s'\r\nauto.enabled = true\r\n[select]\r\nnames = ['a']\r\n\
                exclude_names = ['b']\r\n[tracing]\r\nexact = true\r\ndepth = 7\r\n";
    let mut command = memleak(&["daemon", "--check", "--config", &home.write("a.toml", file)]);
    command.args(["--auto=false", "--pid", "5", "--exclude-name", "c", "--overhead-budget", "1%"]);
    let printed = run(&mut command).success().stdout;
    for line in [
        "interval = \"9s\"",
        "auto.enabled = false",
        "select.pids = [5]",
        "select.names = []",
        "select.exclude_names = [\"b\",\"c\"]",
        "tracing.exact = false",
        "tracing.overhead_budget = 0.01",
        "tracing.depth = 7",
    ] {
        assert!(printed.lines().any(|printed| printed == line), "{line}:\n{printed}");
    }
}
