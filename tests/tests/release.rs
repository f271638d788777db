//! What memleak 0.1 wrote still opens whole, and what it offered is still there. These need no
//! root; `daemon/release.rs` has the part that does.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use memleak_tests::{
    Child, Daemon, daemon_command, memleak, port_of,
    release::{assert_kept, fields, fixture, promised},
    run, wait_until,
};
use regex::{Regex, escape};
use serde_json::{Value, json};

fn saved_by_the_daemon() -> Vec<PathBuf> {
    let files = fs::read_dir(fixture("state")).unwrap().map(|file| file.unwrap().path());
    let mut reports: Vec<_> = files.filter(|path| path.extension().is_some()).collect();
    reports.sort();
    reports
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn output(command: &mut Command) -> Value {
    serde_json::from_str(&run(command.args(["--format", "json"])).success().stdout).unwrap()
}

/// The new one may have more fields.
fn assert_whole(old: &Value, new: &Value, at: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(key, old)| {
            let at = format!("{at}.{key}");
            assert_whole(old, new.get(key).unwrap_or_else(|| panic!("{at} is gone")), &at);
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_whole(old, new, &format!("{at}[]")));
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}

fn shown_whole(path: &Path) -> Value {
    let shown = output(memleak(&["show"]).arg(path));
    assert_whole(&read(path), &shown, &path.display().to_string());
    shown
}

#[test]
fn reports_and_maps_open_whole() {
    let traced = ["scanned.json", "sampled.json", "windowed.json"].map(fixture);
    let reports = [&traced[..], &saved_by_the_daemon()].concat();
    assert_kept("report", &fields(reports.iter().map(|path| shown_whole(path))));
    assert_kept("map", &fields([shown_whole(&fixture("map.json"))]));
    for report in &traced {
        for format in ["text", "folded", "html"] {
            let shown =
                run(memleak(&["show", "--full", "--format", format]).arg(report)).success().stdout;
            assert!(shown.contains("lose_list"), "{report:?} as {format}: {shown}");
        }
    }
}

#[test]
fn a_diff_has_its_fields() {
    assert_kept("diff", &fields([output(memleak(&["diff"]).args(saved_by_the_daemon()))]));
}

#[test]
fn config_files_give_the_same_settings() {
    let check = |command: &mut Command| run(command.env_remove("MEMLEAK_SOCKET")).success().stdout;
    let holds = |printed: &str, file| {
        let text = fs::read_to_string(fixture(file)).unwrap();
        text.lines().for_each(|line| assert!(printed.lines().any(|it| it == line), "{line}"));
    };
    holds(&check(&mut memleak(&["daemon", "--check"])), "default.toml");
    let printed = ["exact.toml", "sampled.toml"].map(|file| {
        let printed = check(memleak(&["daemon", "--check", "--config"]).arg(fixture(file)));
        holds(&printed, file);
        printed
    });
    let keys = printed.iter().flat_map(|text| text.lines()).filter_map(|it| it.split(' ').next());
    assert_kept("key", &keys.map(str::to_owned).collect());
}

#[test]
fn every_command_has_its_flags() {
    for command in promised("command") {
        let help = run(&mut memleak(&[command, "--help"])).success().stdout;
        let own = |entry: &'static str| entry.strip_prefix(command)?.strip_prefix(' ');
        for flag in promised("flag").into_iter().filter_map(own) {
            let line = Regex::new(&format!(r"(?m)^ +(-\w, )?{}[\s\[]", escape(flag))).unwrap();
            assert!(line.is_match(&help), "{command} has lost {flag}");
        }
        for (flag, choice) in
            promised("choice").into_iter().filter_map(|it| own(it)?.split_once(' '))
        {
            // A value that is refused is an error before the help is reached.
            run(&mut memleak(&[command, &format!("{flag}={choice}"), "--help"])).success();
        }
    }
}

#[test]
fn every_route_is_served() {
    let daemon = Daemon::start(&[]);
    promised("route").into_iter().for_each(|route| drop(daemon.get(route)));
}

#[test]
fn the_daemon_keeps_a_state_folder_and_reads_its_roster() {
    let (home, target) = (tempfile::tempdir().unwrap(), Child::spawn(&mut Command::new("cat")));
    let (state, pid) = (home.path().join("state"), target.pid());
    run(Command::new("cp").arg("-r").arg(fixture("state")).arg(&state)).success();
    // A roster counts only while its machine is up and its processes run.
    let (path, mut roster) = (state.join(".targets"), read(&fixture("state/.targets")));
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
    roster["world"] = json!(format!("{} {}", boot.trim(), namespace.display()));
    let started = procfs::process::Process::new(pid as i32).unwrap().stat().unwrap().starttime;
    roster["targets"][0]["identity"] = json!({"pid": pid, "started": started});
    fs::write(&path, roster.to_string()).unwrap();

    let mut command = daemon_command(&home.path().join("socket"), &state);
    let mut daemon = Child::spawn(command.args(["--interval", "200ms"]));
    port_of(&mut daemon);
    wait_until("an attempt to resume, which succeeds only as root", || {
        ["attached to", "cannot trace"]
            .iter()
            .any(|it| daemon.stderr().contains(&format!("{it} {pid}")))
    });
    daemon.signal(libc::SIGTERM);
    daemon.finish().success();
    for field in ["identity", "origin", "options"] {
        assert_whole(&roster["targets"][0][field], &read(&path)["targets"][0][field], field);
    }
    for report in saved_by_the_daemon() {
        assert_eq!(read(&state.join(report.file_name().unwrap())), read(&report));
    }
}
