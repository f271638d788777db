//! The command's options, formats and errors.

use memleak_tests::{Program, memleak, run};

use crate::census;

#[test]
fn a_program_without_a_known_heap_is_told_so() {
    let target = Program::new("census/bare.c").flags(&["-static", "-nostartfiles"]).start();
    let process = census(target.pid(), &[]);
    assert!(process["heap"].is_null() && process["verdict"] == "unknown");
    assert!(process.warnings[0].starts_with("no heap"), "{:?}", process.warnings);
}

#[test]
fn options_that_one_census_cannot_honour_are_refused() {
    let target = Program::new("example/leak.c").start();
    for option in ["--min-age=1s", "--fail-on=leaking", "--fail-on=unreachable"] {
        run(&mut memleak(&["heap", &target.pid().to_string(), option])).code(2);
    }
}
