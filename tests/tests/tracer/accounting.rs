//! Exact figures for the heap, under glibc.

use memleak_tests::{Child, Process, Program};

use crate::{
    support::{exact, exact_pair, freeze, link_kinds, program, traced, traced_with},
    truth::{HEAP_C, OBJECTS_CPP, THREADS_C, assert_matches},
};

#[test]
fn every_c_call_is_counted_over_every_kind_of_link() {
    for kind in link_kinds() {
        let mut target = program("heap.c").start();
        let process = traced_with(&mut target, &["run"], &[("MEMLEAK_LINKS", kind)]);
        assert_matches(&process, HEAP_C);
        assert_eq!(process.site("by_malloc").allocated_bytes, 1000);
        assert_eq!(process.allocators, ["glibc"]);
    }
}

#[test]
fn every_cpp_operator_is_counted() {
    assert_matches(&traced(&mut program("objects.cpp").start(), &["run"]), OBJECTS_CPP);
}

#[test]
fn eight_threads_that_reuse_addresses_end_with_exact_totals() {
    // With one arena and no thread caches, a freed address goes straight to another thread.
    let sharing = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0";
    let mut target = Child::ready(program("threads.c").command().env("GLIBC_TUNABLES", sharing));
    let trace = exact(&target);
    target.ask("run 5000");
    assert_matches(trace.stop().process(), THREADS_C);
}

#[track_caller]
fn assert_leaked(process: &Process, count: u64, size: u64) {
    assert_matches(process, &[("leak_blocks", count * size, count, count)]);
}

#[test]
fn processes_that_share_a_libc_are_kept_apart() {
    let [mut first, mut second, mut third, mut untraced] =
        [(); 4].map(|()| Program::new("example/leak.c").start());
    let both = exact_pair(&first, &second);
    let apart = exact(&third);

    let mut targets = [(&mut first, 10), (&mut second, 20), (&mut third, 30), (&mut untraced, 40)];
    targets.iter_mut().for_each(|(target, size)| target.send(&format!("leak 2000 {size}")));
    targets.iter_mut().for_each(|(target, _)| assert_eq!(target.read_line(), "ok"));

    let both = both.stop();
    assert_eq!(both.processes.len(), 2);
    assert_leaked(both.process_with(first.pid()), 2000, 10);
    assert_leaked(both.process_with(second.pid()), 2000, 20);
    assert_leaked(apart.stop().process(), 2000, 30);
}

#[test]
fn two_tracers_of_one_process_are_both_right() {
    let mut target = Program::new("example/leak.c").start();
    let (shorter, longer) = (exact(&target), exact(&target));
    target.ask("leak 100 64");
    assert_leaked(shorter.stop().process(), 100, 64);
    target.ask("leak 50 64");
    assert_leaked(longer.stop().process(), 150, 64);
}

#[test]
fn a_full_ring_is_counted_and_invents_no_leak() {
    let mut target = program("overflow.c").start();
    let mut trace = exact(&target);
    target.ask("hold");
    freeze(&mut trace.child);
    target.ask("churn 150000");
    target.ask("drop");
    trace.child.signal(libc::SIGCONT);

    let report = trace.stop();
    let process = report.process();
    assert!(process.lost_events > 0, "the ring did not fill:\n{}", process.summary());
    assert_eq!((process.live_bytes, process.live_objects), (0, 0), "{}", process.summary());
    assert_eq!(process.site("hold_blocks").allocated_objects, 1000);
    let by_reason = process["lost_by_reason"].as_object().unwrap();
    assert_eq!(by_reason.values().filter_map(|n| n.as_u64()).sum::<u64>(), process.lost_events);
}
