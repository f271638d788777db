//! When memleak cannot trace, it says why and what to do.

use std::process::Command;

use memleak_tests::{in_pid_namespace, memleak, memleak_path, run};

use crate::support::{assert_mentions, program};

fn error(command: &mut Command) -> String {
    let finished = run(command).code(1);
    assert_eq!(finished.stdout, "");
    finished.stderr
}

#[test]
fn no_such_process() {
    in_pid_namespace(|| {
        assert_mentions(
            &error(&mut memleak(&["trace", "-p", "9999"])),
            &["no such process", "9999"],
        );
    });
}

#[test]
#[ignore = "names a process that it did not start, so only `cargo xtask vm` runs it"]
fn a_kernel_thread() {
    assert_eq!(std::fs::read_to_string("/proc/2/comm").unwrap(), "kthreadd\n");
    assert_mentions(&error(&mut memleak(&["trace", "-p", "2"])), &["kernel thread"]);
}

#[test]
fn no_such_command() {
    let text = error(&mut memleak(&["trace", "--", "/nowhere/program"]));
    assert_mentions(&text, &["/nowhere/program", "no such file"]);
}

/// memleak, without the capabilities that tracing needs.
pub fn unprivileged(args: &[&str]) -> Command {
    let mut command = Command::new("setpriv");
    command
        .arg("--bounding-set=-bpf,-perfmon,-sys_admin,-sys_ptrace")
        .arg(memleak_path())
        .args(args);
    command
}

#[test]
fn missing_privileges() {
    let target = program("life.c").start();
    let text = error(&mut unprivileged(&["trace", "-p", &target.pid().to_string()]));
    assert_mentions(&text, &["CAP_BPF", "CAP_PERFMON", "root"]);
}

/// memleak, on what looks like a kernel built without BPF.
pub fn without_bpf(args: &[&str]) -> Command {
    let mut command = program("without_bpf.c").command();
    command.arg(memleak_path()).args(args);
    command
}

#[test]
fn a_kernel_without_bpf() {
    let target = program("life.c").start();
    let text = error(&mut without_bpf(&["trace", "-p", &target.pid().to_string()]));
    assert_mentions(&text, &["kernel", "BPF", "Linux "]);
}

#[test]
fn wrong_usage_exits_with_2() {
    let target = program("life.c").start();
    let pid = target.pid().to_string();
    let cases: [&[&str]; 6] = [
        &[],
        &["-p", "many"],
        &["-p", &pid, "--", "true"],
        &["-p", &pid, "--depth", "0"],
        &["-p", &pid, "--duration", "soon"],
        &["-p", &pid, "--exact", "--sample-interval", "1KiB"],
    ];
    for args in cases {
        run(memleak(&["trace"]).args(args)).code(2);
    }
}
