//! Neither stopping memleak nor a file that hangs leaves a target, or the other targets, to suffer.

use std::{os::unix::process::CommandExt, process::Command};

use memleak_tests::{Child, Program, Trace, in_pid_namespace, wait_until};

use crate::support::{assert_mentions, code, copy, exact_pair, freeze, program, wait_for_state};

/// The kernel ignores Ctrl-Z in a process group that no shell could continue.
fn as_a_job(target: &Child) -> Trace {
    let pid = target.pid().to_string();
    let mut trace = Trace::start(|command| _ = command.args(["-p", &pid]).process_group(0));
    trace.child.wait_for_stderr(&format!("attached to {pid}"));
    trace
}

#[test]
fn ctrl_z_takes_the_probes_out_first() {
    let target = Program::new("example/leak.c").start();
    let before = code(target.pid());
    let mut trace = as_a_job(&target);
    for _ in 0..2 {
        wait_until("the probes to go in", || code(target.pid()) != before);
        trace.child.signal(libc::SIGTSTP);
        wait_for_state(trace.child.pid(), 'T');
        assert!(code(target.pid()) == before, "the probes are still in");
        trace.child.signal(libc::SIGCONT);
    }
    assert_eq!(trace.stop().process().mode, "windowed", "the gap was not owned up to");
}

#[test]
fn sigstop_is_undone_while_there_is_a_budget_to_keep() {
    let target = Program::new("example/leak.c").start();
    let mut trace = as_a_job(&target);
    trace.child.signal(libc::SIGSTOP);
    // It can end only if it is continued.
    assert_eq!(trace.stop().process().ended.as_deref(), Some("signal"));
}

#[test]
fn a_hung_mount_stalls_neither_another_target_nor_sigterm() {
    in_pid_namespace(|| {
        let [files, mount] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let plugin = program("plugin.c").shared().flags(&["-DNAME=plugged"]).build();
        copy(plugin, &files.path().join("plugin.so"));
        let (mut hung, mut sound) =
            (program("loader.c").start(), Program::new("example/leak.c").start());
        let mut trace = exact_pair(&hung, &sound);
        let mut server =
            Child::spawn(Command::new("bindfs").arg("-f").arg(files.path()).arg(mount.path()));
        let plugin = mount.path().join("plugin.so");
        wait_until("the mount", || plugin.exists());

        freeze(&mut trace.child);
        hung.ask(&format!("load {}", plugin.display()));
        hung.ask("call 100");
        freeze(&mut server);
        trace.child.signal(libc::SIGCONT);
        sound.ask("leak 10 100");
        trace.child.signal(libc::SIGTERM);

        let report = trace.finish();
        assert_eq!(report.process_with(sound.pid()).live_bytes_in("leak_blocks"), 1000);
        let hung = report.process_with(hung.pid());
        assert_mentions(&hung.warnings.join("\n"), &["stopped answering"]);
        assert_eq!(hung["verdict"], "unknown");
        server.signal(libc::SIGCONT);
        server.signal(libc::SIGTERM);
        server.finish();
    });
}

#[test]
fn sigterm_ends_a_trace_whose_report_nobody_reads() {
    let target = Program::new("example/leak.c").start();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let pipe =
        format!("/proc/{}/fd/{}", std::process::id(), std::os::fd::AsRawFd::as_raw_fd(&writer));
    std::io::Write::write_all(&mut writer, &[0; 1 << 16]).unwrap();
    let mut trace = Command::new("sh");
    trace.args(["-c", &format!(r#"exec "$@" >{pipe}"#), "sh"]).arg(memleak_tests::memleak_path());
    let mut trace = Child::spawn(trace.args(["trace", "-p", &target.pid().to_string()]));
    trace.wait_for_stderr("attached to");
    trace.signal(libc::SIGTERM);
    assert_mentions(&trace.finish().code(1).stderr, &["could not finish"]);
    drop(reader);
}

#[test]
fn a_trace_that_cannot_go_on_is_an_error_and_the_command_runs_on() {
    let command = program("shadow.c").flags(&["-static", "-nostartfiles"]).command();
    let mut trace = Trace::launch(&[], &command);
    assert_mentions(&trace.child.finish().code(1).stderr, &["stopped early"]);
    assert_eq!(trace.child.stdout(), "done\n");
    assert_eq!(trace.report().process().ended.as_deref(), Some("error"));
}
