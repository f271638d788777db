//! The harness's own promises, on which the other tests' safety rests.

use std::path::Path;

use memleak_tests::{Program, in_pid_namespace};

#[test]
fn a_target_is_steered_by_lines_and_dies_with_its_handle() {
    let mut target = Program::new("example/leak.c").start();
    assert_eq!(target.ask("leak 3 100"), "ok");
    let entry = format!("/proc/{}", target.pid());
    assert!(Path::new(&entry).exists());
    drop(target);
    assert!(!Path::new(&entry).exists());
}

#[test]
fn a_namespace_holds_only_the_test() {
    in_pid_namespace(|| {
        let _target = Program::new("example/leak.c").start();
        // The shell, this test and the target.
        assert_eq!(procfs::process::all_processes().unwrap().count(), 3);
    });
}

#[test]
#[should_panic = "failed in its PID namespace"]
fn a_failure_in_a_namespace_fails_the_test() {
    in_pid_namespace(|| std::process::exit(0));
}
