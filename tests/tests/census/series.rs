//! `memleak heap --duration`.

use std::thread;

use memleak_tests::{Allocator, Child, Process, Program, Report, Service, memleak};

use crate::{census, hoard::class};

pub fn shapes(allocator: Allocator, order: &str) -> Child {
    let mut target = Child::ready(&mut allocator.shared(&Program::new("census/shapes.cpp")));
    assert_eq!(target.ask(order), "ok");
    target
}

/// The names of the types that are `leaking`.
pub fn accused(process: &Process) -> Vec<&str> {
    let types = process["heap"]["types"].as_array().into_iter().flatten();
    let leaking = types.filter(|kind| kind["verdict"] == "leaking");
    leaking.map(|kind| kind["name"].as_str().unwrap_or("nameless")).collect()
}

#[track_caller]
pub fn assert_sessions_leak(process: &Process) {
    assert_eq!(accused(process), ["Session"], "{}", process["reason"]);
    let rate = class(process, "Session")["growth_objects_per_second"].as_f64().unwrap();
    assert!((9.0..=11.0).contains(&rate), "{rate}");
    assert_eq!((&process["verdict"], &process["cause"]), (&"leaking".into(), &"leak".into()));
}

/// Watches them side by side, to save time.
fn watch<const N: usize>(targets: [Child; N], duration: &str) -> [Process; N] {
    thread::scope(|scope| {
        let pids = targets.each_ref().map(Child::pid);
        let watches = pids.map(|pid| scope.spawn(move || census(pid, &["--duration", duration])));
        watches.map(|watch| watch.join().unwrap())
    })
}

under_each_allocator!(a_slow_leak_in_a_busy_service_is_found_and_its_twin_is_cleared);

fn a_slow_leak_in_a_busy_service_is_found_and_its_twin_is_cleared(allocator: Allocator) {
    let [leaky, healthy] =
        watch(["lost", "healthy"].map(|it| Service::new(allocator, it).start()), "45s");
    assert_sessions_leak(&leaky);
    assert!(class(&leaky, "Session")["ages"].as_array().unwrap().len() > 10);
    assert_ne!(healthy["verdict"], "leaking", "{}", healthy["reason"]);
}

#[test]
fn a_sawtooth_a_cache_that_fills_and_a_settling_mix_are_no_leaks() {
    let targets = ["saw", "fill 8000", "shift"].map(|order| shapes(Allocator::Glibc, order));
    for process in watch(targets, "12s") {
        assert_ne!(process["verdict"], "leaking", "{}", process["reason"]);
    }
}

#[test]
fn a_container_that_doubles_is_not_stable() {
    let [process] = watch([shapes(Allocator::Glibc, "append")], "10s");
    assert!(
        process["verdict"] == "leaking" || process["verdict"] == "suspect",
        "{}",
        process["reason"]
    );
}

#[test]
fn an_exec_or_a_signal_ends_the_series_with_a_report() {
    for (ending, exec) in [("exec", true), ("signal", false)] {
        let mut target = shapes(Allocator::Glibc, "saw");
        let pid = target.pid().to_string();
        let mut watch =
            Child::spawn(&mut memleak(&["heap", &pid, "--duration=1h", "--format=json"]));
        watch.wait_for_stderr("counting the heap");
        // As long as a census of its own takes, so that the series has one.
        census(target.pid(), &["--duration=1s"]);
        if exec {
            target.send("exec")
        } else {
            watch.signal(libc::SIGINT)
        }
        let report = Report::parse(&watch.finish().success().stdout);
        let process = report.process();
        assert_eq!((process.ended.as_deref(), &*process.comm), (Some(ending), "shapes"));
        assert!(process["heap"]["used_bytes"].as_u64() > Some(0));
    }
}
