//! Every command takes a PID bare, with `-p` and with `--pid`.

use std::process::Command;

use memleak_tests::{
    Child, Daemon, Program, in_pid_namespace, memleak, memleak_path, run, wait_for, wait_until,
};

/// A command line, and a part of what it prints. `PID` is spelt each way in turn.
const CASES: [(&str, &str); 16] = [
    ("trace PID --duration 100ms", "list (pid 4242)"),
    ("heap PID", "list (pid 4242)"),
    ("map PID", "list (pid 4242)"),
    ("doctor PID", "4242"),
    ("daemon PID --check", "select.pids = [4242]"),
    ("attach PID --exact", "attached to 4242"),
    ("baseline PID", "baseline of 4242"),
    ("interval PID new", "opened an interval for 4242"),
    ("interval PID --format text drop", "oldest interval of 4242"),
    ("report PID", "list (pid 4242)"),
    ("report PID --since-baseline", "list (pid 4242)"),
    ("scan PID", "the global `subscribers"),
    ("inspect PID ADDRESS", "in process 4242"),
    ("inspect PID --contents ADDRESS", "contents"),
    ("stack PID SITE", "make_body"),
    ("detach PID", "detached from 4242"),
];

#[test]
fn every_command_takes_every_spelling() {
    in_pid_namespace(|| {
        let daemon = Daemon::start(&[]);
        for option in ["", "-p ", "--pid "] {
            let mut target = Program::new("holders/list.c").start();
            let pid = target.pid().to_string();
            let (mut address, mut site) = (String::new(), String::new());
            for (line, part) in CASES {
                let line = line.replace("PID", &format!("{option}{pid}"));
                let line = line.replace("ADDRESS", &address).replace("SITE", &site);
                let mut command = memleak(&Vec::from_iter(line.split(' ')));
                let done = run(command.env("MEMLEAK_SOCKET", daemon.socket())).success();
                assert!(done.stdout.contains(&part.replace("4242", &pid)), "{line}: {done:?}");
                if line.starts_with("attach") {
                    target.ask("subscribe 100");
                    address = target.ask("address");
                    site = wait_for("its site", || {
                        let report = daemon.report(target.pid());
                        Some(report.process().sites_in("make_body").first()?.id.clone())
                    });
                }
            }
            let top =
                format!("stty rows 24 cols 80; {} top {option}{pid}", memleak_path().display());
            let mut script = Command::new("script");
            script.args(["-qefc", &top, "/dev/null"]).env("MEMLEAK_SOCKET", daemon.socket());
            let terminal = Child::spawn(&mut script);
            wait_until("its sites", || terminal.stdout().contains("FUNCTION"));
            assert!(terminal.stdout().contains(&format!("({pid})")), "{}", terminal.stdout());
        }
    });
}

#[test]
fn a_missing_or_doubled_pid_is_a_mistake() {
    in_pid_namespace(|| {
        for line in [
            "map",
            "map 9998 -p 9999",
            "heap 9999 --core core",
            "heap -p 9999 --tree 9999",
            "trace 9999 -- true",
            "trace 9999 --tree 9999",
            "trace ./server",
            "report --since-baseline",
            "interval new",
            "interval 9999",
            "interval -p 9998 9999 new",
            "inspect 9999",
            "stack -p 9999",
        ] {
            run(&mut memleak(&Vec::from_iter(line.split(' ')))).code(2);
        }
    });
}
