//! Targets that end, lose their files, or lose their main thread.

use std::{fs, os::unix::process::ExitStatusExt, path::Path, process::Command, time::Duration};

use memleak_tests::{Child, Process, Program, Trace, in_pid_namespace, memleak_path, run};

use crate::support::{
    assert_mentions, copy, exact, freeze, program, start_apart, traced, wait_for_state,
};

/// Asserts the figures and names that `leak 100` gives in `life.c`.
#[track_caller]
pub fn assert_named_leak(process: &Process) {
    let site = process.site("leak_block");
    assert_eq!((process.live_bytes, site.live_bytes), (100, 100), "{}", process.summary());
    assert!(site.stack_complete && site.has("serve"), "{site:?}");
    assert!(site.frames[0].file.as_ref().is_some_and(|file| file.ends_with("life.c")), "{site:?}");
}

#[test]
fn the_report_has_symbols_however_the_target_ends() {
    for ending in ["exit 0", "crash", "kill"] {
        let mut target = program("life.c").start();
        let trace = exact(&target);
        target.ask("leak 100");
        if ending == "kill" {
            target.signal(libc::SIGKILL)
        } else {
            target.send(ending)
        }
        target.finish();
        let report = trace.finish();
        assert_eq!(report.process().ended.as_deref(), Some("exit"));
        assert_named_leak(report.process());
    }
}

#[test]
fn the_report_has_symbols_though_the_target_was_gone_before_its_events_were_read() {
    let mut target = program("life.c").start();
    let mut trace = exact(&target);
    freeze(&mut trace.child);
    target.send("leak 100\ncrash");
    assert_eq!(target.finish().status.signal(), Some(libc::SIGSEGV));
    trace.child.signal(libc::SIGCONT);
    assert_named_leak(trace.finish().process());
}

#[test]
fn a_command_that_crashes_is_reported_with_a_shell_s_status() {
    let mut trace = Trace::launch(&[], &program("life.c").command());
    trace.child.send("leak 100\ncrash");
    trace.child.finish().code(128 + libc::SIGSEGV);
    assert_eq!(trace.report().process().site("leak_block").live_bytes, 100);
}

#[test]
fn a_duration_ends_the_trace() {
    let target = program("life.c").start();
    let report = Trace::attach(target.pid(), &["--duration", "200ms"]).finish();
    assert_eq!(report.process().ended.as_deref(), Some("duration"));
}

/// Runs `life.c` and libc from a folder with spaces in its name, and upsets each file in turn.
fn check_files(upset: impl Fn(&Path)) {
    let folder = tempfile::Builder::new().prefix("with some spaces ").tempdir().unwrap();
    let files = ["my program", "libc.so.6"].map(|name| folder.path().join(name));
    copy(program("life.c").build(), &files[0]);
    copy(memleak_tests::system_library("libc.so.6"), &files[1]);
    let mut target = Child::ready(Command::new(&files[0]).env("LD_LIBRARY_PATH", folder.path()));
    files.iter().for_each(|file| upset(file));
    let process = traced(&mut target, &["leak 100"]);
    assert_named_leak(&process);
    assert_eq!(process.site("leak_block").frames[0].module.as_deref(), Some("my program"));
    target.finish().success();
}

#[test]
fn paths_with_spaces() {
    check_files(|_| ());
}

#[test]
fn a_program_and_libc_that_were_deleted() {
    check_files(|file| fs::remove_file(file).unwrap());
}

#[test]
fn a_program_and_libc_that_were_replaced() {
    check_files(|file| {
        fs::remove_file(file).unwrap();
        copy(Program::new("example/leak.c").flags(&["-static"]).build(), file);
    });
}

#[test]
fn a_main_thread_that_exited_before_attaching() {
    let mut target = program("life.c").start();
    target.ask("retire");
    wait_for_state(target.pid(), 'Z');
    assert_named_leak(&traced(&mut target, &["leak 100"]));
}

/// Some kernels let `CAP_PERFMON` do, and `doctor` must know which.
#[test]
fn a_main_thread_that_has_exited_may_need_another_capability() {
    let mut target = program("life.c").start();
    target.ask("retire");
    wait_for_state(target.pid(), 'Z');
    let [trace, doctor] = [&["trace", "--duration", "100ms", "-p"][..], &["doctor"]].map(|words| {
        let mut command = Command::new("setpriv");
        command.arg("--bounding-set=-sys_admin").arg(memleak_path());
        run(command.args(words).arg(target.pid().to_string()))
    });
    assert_eq!(trace.status.code(), doctor.status.code(), "{trace:?}\n{doctor:?}");
    assert_mentions(&doctor.stdout, &["CAP_SYS_ADMIN"]);
    if !trace.status.success() {
        assert_mentions(&trace.stderr, &["main thread has exited", "CAP_SYS_ADMIN"]);
    }
}

#[test]
fn a_main_thread_that_exits_while_tracing() {
    let (mut target, _libc) = start_apart("life.c");
    let trace = exact(&target);
    target.ask("retire");
    wait_for_state(target.pid(), 'Z');
    target.ask("leak 100");
    let report = trace.stop();
    assert_eq!(report.process().ended.as_deref(), Some("signal"));
    assert_eq!(report.process().live_bytes_in("leak_block"), 100, "{}", report.process().summary());
}

#[test]
fn probes_that_go_with_the_main_thread_are_owned_up_to() {
    let (mut target, libc) = start_apart("life.c");
    let other = Child::ready(libc.apply(&mut program("life.c").command()));
    let mut trace = exact(&target);
    freeze(&mut trace.child);
    target.ask("retire");
    wait_for_state(target.pid(), 'Z');
    // Closing any link on the same code makes the kernel drop those of an exited thread.
    exact(&other).stop();
    target.ask("leak 100");
    trace.child.signal(libc::SIGCONT);
    let report = trace.stop();
    let process = report.process();
    let owned_up = process.mode != "exact" && process.warnings.concat().contains("went unseen");
    assert_ne!(process.live_bytes_in("leak_block") == 100, owned_up, "{}", process.summary());
}

#[test]
fn a_reused_pid_is_another_process() {
    in_pid_namespace(|| {
        let (mut first, mut other) =
            (program("life.c").start(), Program::new("example/leak.c").command());
        let mut trace = exact(&first);
        first.ask("leak 100");
        freeze(&mut trace.child);
        first.finish().success();
        fs::write("/proc/sys/kernel/ns_last_pid", (first.pid() - 1).to_string()).unwrap();
        let mut second = Child::ready(&mut other);
        assert_eq!(second.pid(), first.pid());
        second.ask("leak 5 1000");
        trace.child.signal(libc::SIGCONT);
        let report = trace.finish();
        assert_eq!(
            (report.process().comm.as_str(), report.process().ended.as_deref()),
            ("life", Some("exit"))
        );
        assert_named_leak(report.process());
    });
}

#[test]
fn a_target_that_exits_in_mid_attach() {
    for delay in [0, 2, 5, 10, 20, 40, 80, 160] {
        let mut target = program("life.c").start();
        let pid = target.pid().to_string();
        let mut trace = Trace::start(|command| _ = command.args(["-p", &pid]));
        std::thread::sleep(Duration::from_millis(delay));
        // It stays a zombie, so its PID cannot pass to a process that is not ours.
        target.send("exit 0");
        let finished = trace.child.finish();
        if finished.status.success() {
            assert_eq!(trace.report().process().ended.as_deref(), Some("exit"));
        } else {
            let error = finished.code(1).stderr;
            assert!(error.contains(&pid) && error.contains("exited"), "after {delay} ms: {error}");
        }
    }
}

#[test]
fn a_crash_is_named_though_the_parent_has_taken_the_status() {
    let mut target = Program::new("example/leak.c").start();
    let mut trace = Trace::attach(target.pid(), &["--exact"]);
    target.ask("leak 1 100");
    // Before Linux 6.15, only the probes can then tell.
    trace.child.signal(libc::SIGSTOP);
    target.signal(libc::SIGSEGV);
    target.finish();
    trace.child.signal(libc::SIGCONT);
    assert_eq!(trace.finish().process()["fate"]["signal"], "SIGSEGV");
}
