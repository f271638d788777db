//! Targets in containers, and memleak in one.

use std::process::Command;

use memleak_tests::{Child, Trace, in_pid_namespace};

use crate::{
    lifecycle::assert_named_leak,
    support::{copy, proc_entry, program, traced},
};

#[test]
fn a_target_in_pid_mount_and_user_namespaces_of_its_own() {
    // The program and its libc are at paths that, outside, lead nowhere.
    let script = r#"mkdir inner; mount -t tmpfs tmpfs inner; cp life libc.so.6 inner; rm life libc.so.6
        LD_LIBRARY_PATH="$PWD/inner" exec inner/life"#;
    let folder = tempfile::tempdir().unwrap();
    copy(program("life.c").build(), &folder.path().join("life"));
    copy(memleak_tests::system_library("libc.so.6"), &folder.path().join("libc.so.6"));
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", script]);
    let mut container = Child::ready(command.current_dir(&folder));
    let pid = only_child(container.pid());

    let trace = Trace::attach(pid, &["--exact"]);
    container.ask("leak 100");
    let report = trace.stop();
    assert_eq!(report.process().pid, pid);
    assert_named_leak(report.process());
}

fn only_child(parent: u32) -> u32 {
    proc_entry(parent).task_main_thread().unwrap().children().unwrap()[0]
}

#[test]
fn memleak_in_a_pid_namespace() {
    in_pid_namespace(|| {
        let mut target = program("life.c").start();
        let process = traced(&mut target, &["leak 100"]);
        assert_eq!(process.pid, target.pid());
        assert_named_leak(&process);
    });
}

#[test]
fn memleak_in_a_pid_namespace_follows_forks_and_exits() {
    in_pid_namespace(|| {
        let mut target = program("life.c").start();
        let mut trace = Trace::attach(target.pid(), &["--exact", "--follow-forks"]);
        let child = target.ask_number("fork") as u32;
        trace.child.wait_for_stderr(&format!("attached to {child}"));
        target.ask("leak 100");
        target.finish().success();
        assert_named_leak(trace.finish().process_with(child));
    });
}
