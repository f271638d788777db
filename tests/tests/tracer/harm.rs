//! Programs with unusual control flow run on unchanged, and are still counted.

use std::process::Command;

use memleak_tests::{Child, Trace, wait_until};

use crate::{
    allocators::{STATIC_JEMALLOC, STATIC_TCMALLOC, linked},
    support::{assert_mentions, exact, exact_pair, kernel, program},
    truth::{OBJECTS_CPP, assert_matches},
};

/// Checks that failures are caught as before, and that what follows them is still counted.
pub fn check_exceptions(mut command: Command) {
    let mut target = Child::ready(&mut command);
    let trace = exact(&target);
    assert_eq!(target.ask("throw 0"), "3");
    assert_eq!(target.ask("throw 1"), "3");
    assert_eq!(target.ask("run"), "ok");
    assert_matches(trace.stop().process(), OBJECTS_CPP);
}

#[test]
fn bad_alloc_stays_caught_under_glibc() {
    check_exceptions(linked("objects.cpp", &[]));
    check_exceptions(linked("objects.cpp", &["-static"]));
}

#[test]
fn bad_alloc_stays_caught_under_jemalloc() {
    check_exceptions(linked("objects.cpp", &["-ljemalloc"]));
    check_exceptions(linked("objects.cpp", STATIC_JEMALLOC));
}

#[test]
fn bad_alloc_stays_caught_under_tcmalloc() {
    check_exceptions(linked("objects.cpp", &["-ltcmalloc_minimal"]));
    check_exceptions(linked("objects.cpp", STATIC_TCMALLOC));
}

/// Debian builds mimalloc as C, so its `operator new` aborts, traced or not. This one is libstdc++'s.
#[test]
fn bad_alloc_stays_caught_under_mimalloc() {
    check_exceptions(linked("objects.cpp", &["-static-libstdc++", "-lstdc++", "-lmimalloc"]));
}

/// The kernel shares one probe among all who trace a file, and asks each about the return probe.
#[test]
fn bad_alloc_stays_caught_while_others_on_the_same_allocator_are_traced() {
    for flags in [&["-ljemalloc"][..], &[]] {
        let mut targets = [(); 3].map(|()| program("objects.cpp").flags(flags).start());
        let (both, apart) = (exact_pair(&targets[0], &targets[1]), exact(&targets[2]));
        for target in &mut targets {
            assert_eq!([target.ask("throw 0"), target.ask("run")], ["3", "ok"]);
        }
        let processes = [both.stop().processes, apart.stop().processes].concat();
        assert_eq!(processes.len(), 3);
        processes.iter().for_each(|process| assert_matches(process, OBJECTS_CPP));
    }
}

#[test]
fn swapcontext_coroutines() {
    let mut target = program("control.c").start();
    let trace = exact(&target);
    assert_eq!(target.ask("coroutines"), "100");
    assert_eq!(trace.stop().process().live_bytes_in("coroutine"), 6400);
    target.finish().success();
}

#[test]
fn longjmp_out_of_the_allocator_from_a_signal_handler() {
    let mut target = program("control.c").start();
    let trace = exact(&target);
    assert_eq!(target.ask("jump"), "100");
    assert_eq!(target.ask("leak"), "1");
    let report = trace.stop();
    assert_eq!(report.process().live_bytes_in("leak_from_deeper"), 900, "the thread stayed muted");
    assert_eq!(target.ask("jump"), "100");
    target.finish().success();
}

#[test]
fn a_seccomp_filter_that_kills() {
    let mut target = program("control.c").start();
    assert_eq!(target.ask("confine"), "1");
    let pid = target.pid().to_string();
    let mut trace = Trace::start(|command| _ = command.args(["--exact", "-p", &pid]));
    let attached = format!("attached to {pid}");
    wait_until("an answer", || {
        trace.child.stderr().contains(&attached) || !trace.child.is_running()
    });
    assert_eq!(target.ask("leak"), "1");
    if trace.child.is_running() {
        assert_eq!(trace.stop().process().live_bytes_in("leak_from_deeper"), 900);
    } else {
        // Only these kernels' return probes make a system call that a filter can see.
        let refusal = trace.child.finish().code(1).stderr;
        assert!(((6, 11)..(6, 14)).contains(&kernel()), "{refusal}");
        assert_mentions(&refusal, &["seccomp"]);
    }
    target.finish().success();
}
