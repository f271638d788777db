//! `fork` and `exec`, in a process that was attached to and in one that memleak started.

use memleak_tests::{Program, Trace};

use crate::support::{exact, program};

#[test]
fn a_child_is_not_counted_unless_asked_for() {
    let mut target = program("life.c").start();
    let trace = exact(&target);
    target.ask("hold");
    target.ask("fork");
    target.ask("leak 111");
    target.ask("drop");
    assert_eq!(target.ask("exit 0"), "0", "the child's status");
    assert_eq!(target.ask("spawn"), "0", "the child's status");
    target.ask("leak 222");
    let report = trace.stop();
    let process = report.process();
    assert_eq!(process.site("hold_block").live_bytes, 5000);
    assert_eq!(process.site("leak_block").live_bytes, 222);
    assert_eq!((process.live_bytes, process.ended.as_deref()), (5222, Some("signal")));
}

#[test]
fn children_and_grandchildren_are_followed() {
    let mut target = program("life.c").start();
    let mut trace = Trace::attach(target.pid(), &["--exact", "--follow-forks"]);
    target.ask("leak 100");
    let descendants = [200, 300].map(|size| {
        let pid = target.ask_number("fork") as u32;
        trace.child.wait_for_stderr(&format!("attached to {pid}"));
        target.ask(&format!("leak {size}"));
        (pid, size)
    });
    let report = trace.stop();
    assert_eq!(report.processes.len(), 3);
    for (pid, size) in descendants.into_iter().chain([(target.pid(), 100)]) {
        assert_eq!(report.process_with(pid).site("leak_block").live_bytes, size);
    }
}

#[test]
fn exec_ends_the_trace_of_an_attached_process() {
    let mut target = program("life.c").start();
    let trace = exact(&target);
    target.ask("leak 100");
    let next = Program::new("example/leak.c").build();
    assert_eq!(target.ask(&format!("exec {}", next.display())), "ready");
    assert_eq!(target.ask("leak 5 1000"), "ok");
    let report = trace.finish();
    let process = report.process();
    assert_eq!((process.comm.as_str(), process.ended.as_deref()), ("life", Some("exec")));
    assert_eq!((process.live_bytes, process.site("leak_block").live_bytes), (100, 100));
    target.finish().success();
}

fn launch(options: &[&str]) -> Trace {
    let mut trace = Trace::launch(options, &program("life.c").command());
    assert_eq!(trace.child.read_line(), "ready");
    trace
}

#[test]
fn a_command_is_traced_exactly_from_its_first_allocation() {
    let mut trace = launch(&[]);
    trace.child.ask("leak 100");
    trace.child.send("exit 7");
    trace.child.finish().code(7);
    let report = trace.report();
    let process = report.process();
    assert_eq!((process.mode.as_str(), process.ended.as_deref()), ("exact", Some("exit")));
    assert_eq!(process.site("before_main").live_bytes, 31);
    assert_eq!(process.site("leak_block").live_bytes, 100);
    assert_eq!(process.live_bytes, 131, "{}", process.summary());
}

#[test]
fn a_command_is_followed_through_exec() {
    let mut trace = launch(&[]);
    trace.child.ask("leak 100");
    let next = Program::new("example/leak.c").build();
    assert_eq!(trace.child.ask(&format!("exec {}", next.display())), "ready");
    trace.child.ask("leak 5 1000");
    let report = trace.finish();
    let [second, first] = &report.processes[..] else { panic!("{report:?}") };
    assert_eq!((first.ended.as_deref(), first.live_bytes), (Some("exec"), 131));
    assert_eq!((second.pid, second.comm.as_str()), (first.pid, "leak"));
    assert_eq!(second.site("leak_blocks").live_bytes, 5000);
}

#[test]
fn the_children_of_a_command_are_followed_from_their_first_allocation() {
    let mut trace = launch(&["--follow-forks"]);
    trace.child.send("fork\nleak 200\nexit 0\nspawn");
    let child = trace.child.read_line().parse().unwrap();
    let report = trace.finish();
    assert_eq!(report.process_with(child).site("leak_block").live_bytes, 200);
    let started = report.processes.iter().filter(|each| each.live_bytes_in("before_main") == 31);
    assert_eq!(started.count(), 2, "the command, and the one that it spawned: {report:?}");
}
