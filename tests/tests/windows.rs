//! A target that is too busy to trace continuously is traced in windows, and its leak still found.

use memleak_tests::{Child, Daemon, Process, Program, wait_for};

/// The daemon's report, once it passes `check`.
fn report_when(daemon: &Daemon, pid: u32, what: &str, check: impl Fn(&Process) -> bool) -> Process {
    wait_for(what, || Some(daemon.report(pid).process().clone()).filter(&check))
}

fn trace_busy_target(options: &[&str]) -> (Child, Daemon) {
    let target = Child::ready(Program::new("bench/leaky.c").command().arg("1000"));
    let mut daemon = Daemon::start(&[&["--pid", &target.pid().to_string()], options].concat());
    daemon.child.wait_for_stderr(&format!("attached to {}", target.pid()));
    (target, daemon)
}

#[test]
fn without_a_census_windows_find_the_leak_and_blame_no_decoy() {
    let (target, daemon) = trace_busy_target(&["--no-census"]);
    let any_leaking = |process: &Process| process.sites.iter().any(|s| s.verdict == "leaking");
    let process = report_when(&daemon, target.pid(), "a leaking site", any_leaking);

    assert_eq!(process.mode, "windowed");
    for site in &process.sites {
        assert_eq!(site.verdict == "leaking", site.has("leak"), "{}", process.summary());
    }
    for decoy in ["decoy_temporary", "decoy_cache", "decoy_request"] {
        assert!(!process.sites_in(decoy).is_empty(), "{decoy} unseen: {}", process.summary());
    }
}

#[test]
fn tracing_is_continuous_again_when_the_load_falls() {
    let (mut target, daemon) = trace_busy_target(&[]);
    let mode_is = |mode| move |process: &Process| process["overhead"]["current_mode"] == mode;
    let busy = report_when(&daemon, target.pid(), "windows", |process| {
        mode_is("windowed")(process) && !process.sites_in("decoy_temporary").is_empty()
    });

    target.ask("rest");
    let calm = report_when(&daemon, target.pid(), "continuous tracing", mode_is("exact"));

    // What the windows saw is kept, and is still marked as an estimate.
    assert_eq!(calm.mode, "windowed");
    let allocated = |process: &Process| process.sites_in("decoy_temporary")[0].allocated_objects;
    assert!(allocated(&calm) >= allocated(&busy), "{}", calm.summary());
}
