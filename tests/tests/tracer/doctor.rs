//! `memleak doctor` says what `trace` will find.

use std::process::Command;

use memleak_tests::{Child, Program, in_pid_namespace, memleak, run};
use regex::Regex;

use crate::{
    errors::{unprivileged, without_bpf},
    support::{assert_mentions, program},
};

/// Asserts the exit status, and that each pattern matches the output with its spacing collapsed.
#[track_caller]
fn check(mut command: Command, status: i32, patterns: &[&str]) {
    let output = run(&mut command).code(status).stdout;
    let text = output.split_whitespace().collect::<Vec<_>>().join(" ");
    for pattern in patterns {
        assert!(Regex::new(pattern).unwrap().is_match(&text), "no {pattern:?} in:\n{output}");
    }
}

fn doctor(target: &Child) -> Command {
    memleak(&["doctor", &target.pid().to_string()])
}

#[test]
fn a_machine_that_can_trace() {
    let patterns = ["ok privileges", "ok kernel Linux", r"cost \d+ ns", "seccomp", "will work"];
    check(memleak(&["doctor"]), 0, &patterns);
    let mut older = memleak(&["doctor"]);
    older.env("MEMLEAK_LINKS", "perf");
    check(older, 0, &["warn links perf-event.* Remedy: .*Linux 6.6"]);
}

#[test]
fn a_machine_that_cannot() {
    let patterns = ["fail privileges CAP_BPF and CAP_PERFMON.* Remedy: .*sudo", "CAP_SYS_PTRACE"];
    check(unprivileged(&["doctor"]), 1, &patterns);
    check(without_bpf(&["doctor"]), 1, &["fail kernel .*needs .*Linux", "will not work"]);
}

#[test]
fn the_allocator_and_the_symbols() {
    let leak = Program::new("example/leak.c");
    let target = Child::ready(leak.command().env("LD_PRELOAD", "libjemalloc.so.2"));
    let allocator = "ok allocator jemalloc in libjemalloc.so.2.* ok allocator glibc in libc.so.6";
    check(doctor(&target), 0, &[allocator, "ok symbols functions and lines: leak", "ok hazards"]);

    let target = leak.clone().flags(&["-g0"]).start();
    check(doctor(&target), 0, &["warn symbols functions, but no lines: leak.* Remedy: .*-g"]);
    let target = leak.flags(&["-s"]).start();
    check(doctor(&target), 0, &[r"warn symbols .*module\+offset: leak.* Remedy"]);
}

#[test]
fn go_without_c_has_only_its_own_heap() {
    let expected = ["warn allocator .*Go.*profile Remedy: .*memleak heap", "ok runtime .*go"];
    check(doctor(&program("gopher.go").start()), 0, &expected);
}

#[test]
fn a_heap_that_cannot_be_seen() {
    let stripped = Program::new("example/leak.c").flags(&["-static", "-s"]).start();
    check(doctor(&stripped), 1, &["fail allocator .*stripped.*memleak map"]);
}

#[test]
fn generated_code_without_a_perf_map() {
    let mut target = program("loader.c").start();
    let elsewhere = tempfile::tempdir().unwrap();
    target.ask(&format!("jit {}/map", elsewhere.path().display()));
    check(doctor(&target), 0, &[&format!("warn JIT code .*/tmp/perf-{}.map Remedy", target.pid())]);
}

#[test]
fn patched_code_is_a_hazard_and_is_refused() {
    let mut target = program("control.c").start();
    assert_eq!(target.ask("patch"), "1");
    check(doctor(&target), 1, &["fail hazards .*valloc in libc.so.6 has been changed"]);
    let refusal = run(&mut memleak(&["trace", "-p", &target.pid().to_string()])).code(1).stderr;
    assert_mentions(&refusal, &["valloc", "changed in memory"]);
    assert_eq!(target.ask("leak"), "1");
}

#[test]
fn no_such_process() {
    in_pid_namespace(|| check(memleak(&["doctor", "9999"]), 1, &["fail access no such process"]));
}
