//! A scan harms neither the target nor memleak.

use std::{
    fs,
    io::{BufRead, BufReader, PipeReader, Write},
    os::{fd::AsRawFd, unix::process::ExitStatusExt},
    process::Command,
};

use memleak_tests::{Child, Program, Report, Trace, memleak_path, wait_until};

use crate::{scan_after, unreachable};

fn restless() -> Child {
    Program::new("holders/restless.c").start()
}

fn proc_number(pid: u32, file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_target_that_maps_and_mutates_at_full_speed() {
    for options in [&[][..], &["--pause"]] {
        let mut target = restless();
        let process = scan_after(&mut target, options, &["stir"]);
        assert_eq!(unreachable(&process, "make_moved"), 0, "{options:?}");
        let rounds = target.ask_number("check");
        wait_until("the target to go on", || target.ask_number("check") > rounds);
        target.finish().success();
    }
}

/// Starts a scan that sticks at its first progress line, until the returned pipe is dropped.
fn stuck_scan(pid: u32, options: &[&str]) -> (Child, PipeReader) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let redirect = format!(r#"exec "$@" 2>/proc/{}/fd/{}"#, std::process::id(), writer.as_raw_fd());
    let mut command = Command::new("sh");
    command.args(["-c", &redirect, "sh"]).arg(memleak_path());
    command.args(["trace", "--scan", "--format=json", "-p", &pid.to_string()]).args(options);
    let mut trace = Child::spawn(&mut command);
    // An error is a line too, so this can't wait for ever.
    let first = BufReader::new(&reader).lines().next().unwrap().unwrap();
    assert!(first.contains("attached to"), "{first}");
    // SAFETY: the request takes no pointer.
    let capacity = unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ) };
    writer.write_all(&vec![b'.'; capacity as usize]).unwrap();
    trace.signal(libc::SIGINT);
    wait_until("a write to standard error", || {
        fs::read_to_string(format!("/proc/{}/syscall", trace.pid()))
            .unwrap()
            .starts_with(&format!("{} 0x2 ", libc::SYS_write))
    });
    (trace, reader)
}

#[test]
fn a_target_that_exits_midway() {
    for options in [&[][..], &["--pause"]] {
        let mut target = restless();
        target.ask("stir");
        let (mut trace, blockage) = stuck_scan(target.pid(), options);
        target.signal(libc::SIGKILL);
        let maps = format!("/proc/{}/maps", target.pid());
        wait_until("its end", || fs::read(&maps).unwrap_or_default().is_empty());
        drop(blockage);
        let report = Report::parse(&trace.finish().success().stdout);
        assert!(report.process().warnings.iter().any(|warning| warning.starts_with("no scan")));
        assert!(report.process()["unreachable_bytes"].is_null());
        target.finish();
    }
}

#[test]
fn a_paused_target_resumes_when_memleak_is_killed() {
    let mut target = restless();
    target.ask("stir");
    let (mut trace, _blockage) = stuck_scan(target.pid(), &["--pause"]);
    assert_ne!(proc_number(target.pid(), "status", "TracerPid:"), 0);
    trace.signal(libc::SIGKILL);
    let rounds = target.ask_number("check");
    wait_until("the target to go on", || target.ask_number("check") > rounds);
    target.finish().success();
}

#[test]
fn a_signal_sent_during_a_pause_is_delivered() {
    let mut target = restless();
    let (mut trace, blockage) = stuck_scan(target.pid(), &["--pause"]);
    target.signal(libc::SIGUSR1);
    drop(blockage);
    trace.finish().success();
    assert_eq!(target.finish().status.signal(), Some(libc::SIGUSR1));
}

#[test]
fn no_page_is_faulted_in_or_unshared() {
    let mut target = restless();
    for command in ["sparse", "fill 32", "share"] {
        target.ask(command);
    }
    let resident = target.ask_number("resident");
    let private = proc_number(target.pid(), "smaps_rollup", "Private_Dirty:");
    let process = scan_after(&mut target, &[], &[]);
    assert!(process["scan"]["read_bytes"].as_u64() > Some(32 << 20));
    assert_eq!(target.ask_number("resident"), resident);
    assert!(proc_number(target.pid(), "smaps_rollup", "Private_Dirty:") < private + 1024);
}

#[test]
fn a_fork_after_the_scan_has_begun_unshares_nothing() {
    let mut target = restless();
    target.ask("fill 32");
    let (mut trace, blockage) = stuck_scan(target.pid(), &[]);
    target.ask("share");
    drop(blockage);
    let report = Report::parse(&trace.finish().success().stdout);
    assert!(report.process()["scan"]["read_bytes"].as_u64() > Some(32 << 20));
    assert!(proc_number(target.pid(), "smaps_rollup", "Private_Dirty:") < 1024);
}

#[test]
fn fingerprints_unshare_nothing() {
    let mut target = restless();
    let trace = Trace::attach(target.pid(), &["--duration", "6s"]);
    target.ask("burst 20000");
    target.ask("share");
    let report = trace.finish();
    let followed = report.process().site("burst")["live_samples"].as_u64().unwrap();
    assert!(
        report.process().mode == "windowed" && followed > 100,
        "{}",
        report.process().summary()
    );
    assert!(proc_number(target.pid(), "smaps_rollup", "Private_Dirty:") < 300);
}

#[test]
fn sigstop_does_not_prolong_a_pause() {
    let mut target = restless();
    target.ask("stir");
    let (mut trace, blockage) = stuck_scan(target.pid(), &["--pause", "--exact"]);
    trace.signal(libc::SIGSTOP);
    drop(blockage);
    let rounds = target.ask_number("check");
    wait_until("the target to go on", || target.ask_number("check") > rounds);
    trace.finish().success();
}

#[test]
fn a_device_mapping_is_not_read() {
    let mut target = restless();
    let before = scan_after(&mut target, &[], &[])["scan"]["read_bytes"].as_u64().unwrap();
    assert_eq!(target.ask_number("ring"), 1);
    let after = scan_after(&mut target, &[], &[])["scan"]["read_bytes"].as_u64().unwrap();
    assert!(after < before + (1 << 20), "{before} then {after}");
}
