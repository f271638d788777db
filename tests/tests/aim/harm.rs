//! Every rule for the allocator's probes holds for those on its callers.

use std::os::unix::process::CommandExt;

use memleak_tests::{Child, Daemon, Trace, code, wait_for, wait_until};
use serde_json::Value;

use crate::{attach, hunt, only_finding, start};

/// More than the allocator's own probes come to.
const MANY: usize = 100;

fn patches(pid: u32, before: &[u8]) -> usize {
    code(pid).iter().zip(before).filter(|(now, before)| now != before).count()
}

fn wait_until_aimed(target: &Child, before: &[u8]) {
    wait_until("probes on the callers", || patches(target.pid(), before) > MANY);
}

#[test]
fn the_text_is_as_it_was_however_memleak_ends() {
    let mut target = start("rare");
    let before = code(target.pid());
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let mut trace = attach(&target);
        wait_until_aimed(&target, &before);
        trace.child.signal(signal);
        trace.child.finish();
        assert_eq!(patches(target.pid(), &before), 0);
    }
    target.finish().success();
}

#[test]
fn ctrl_z_takes_them_out_and_a_forked_child_is_rid_of_them() {
    let mut target = start("rare");
    let (before, pid) = (code(target.pid()), target.pid().to_string());
    let mut trace =
        Trace::start(|it| _ = it.args(["--interval=250ms", "-p", &pid]).process_group(0));
    wait_until_aimed(&target, &before);
    let child = target.ask_number("fork") as u32;
    wait_until("a clean child", || patches(child, &before) == 0);

    trace.child.signal(libc::SIGTSTP);
    let memleak = procfs::process::Process::new(trace.child.pid() as i32).unwrap();
    wait_until("memleak to stop", || memleak.stat().unwrap().state == 'T');
    assert_eq!(patches(target.pid(), &before), 0);
    trace.child.signal(libc::SIGCONT);
    wait_until_aimed(&target, &before);
    trace.stop();
}

#[test]
fn a_call_that_turns_hot_is_retired_within_the_budget() {
    let mut target = start("rare");
    let daemon = Daemon::start(&["--interval=250ms"]);
    daemon.client(&["attach", &target.pid().to_string()]).success();
    let pid = target.pid();
    let overhead = || daemon.report(pid).process()["overhead"].clone();
    wait_until("a cold probe's hits", || {
        !daemon.report(pid).process().findings("leaking").is_empty()
    });
    let hot_calls = overhead()["aim"]["hot_calls"].as_u64();
    target.ask("storm");
    let is_retired = |it: &Value| it["aim"]["hot_calls"].as_u64() > hot_calls;
    let overhead = wait_for("its retirement", || Some(overhead()).filter(is_retired));
    assert!(overhead["recent_ratio"].as_f64() < Some(0.02), "{overhead}");
}

#[test]
fn the_pages_that_probes_copy_are_not_taken_for_growth() {
    let target = start("rare");
    let process = hunt(&target).stop().process().clone();
    let series = process["resident_series"].as_array().unwrap();
    let [first, last] = [&series[0], &series[series.len() - 1]]
        .map(|point| point["anonymous_bytes"].as_f64().unwrap());
    let leaked = only_finding(&process)["live_bytes"].as_f64().unwrap();
    assert!((last - first - leaked).abs() < 200e3, "{first} to {last}, with {leaked} leaked");
}
