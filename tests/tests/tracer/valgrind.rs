//! A second opinion on the truth that the heap tests hold memleak to.

use std::process::Command;

use memleak_tests::Child;
use regex::Regex;

use crate::{
    support::program,
    truth::{HEAP_C, OBJECTS_CPP, THREADS_C, Truth},
};

/// Each of valgrind's records of blocks live at exit: bytes, blocks, and the stack as text.
fn records(file: &str, command: &str) -> Vec<(u64, u64, String)> {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--leak-check=full", "--show-leak-kinds=all", "--undef-value-errors=no"]);
    valgrind.args(["--read-inline-info=no", "--run-libc-freeres=no"]);
    let mut target = Child::ready(valgrind.arg(program(file).build()));
    let answer = target.ask(command);
    assert!(!answer.starts_with("failed"), "{answer}");
    let log = target.finish().success().stderr.replace(',', "");
    let record = Regex::new(r"(\d+) bytes in (\d+) blocks are .*\n((?:==\d+== +\S.*\n)+)").unwrap();
    let fields = record.captures_iter(&log).map(|found| found.extract().1);
    fields
        .map(|[bytes, n, stack]| (bytes.parse().unwrap(), n.parse().unwrap(), stack.into()))
        .collect()
}

fn assert_agrees(file: &str, command: &str, truth: &Truth) {
    let records = records(file, command);
    for &(function, bytes, blocks, _) in truth {
        let frame = Regex::new(&format!(r": {function}[ (]")).unwrap();
        let here = records.iter().filter(|record| frame.is_match(&record.2));
        let seen = here.fold((0, 0), |sum, record| (sum.0 + record.0, sum.1 + record.1));
        assert_eq!(seen, (bytes, blocks), "{function}: {records:#?}");
    }
}

#[test]
fn agrees_on_c() {
    assert_agrees("heap.c", "run", HEAP_C);
}

#[test]
fn agrees_on_cpp() {
    assert_agrees("objects.cpp", "run", OBJECTS_CPP);
}

#[test]
fn agrees_on_threads() {
    assert_agrees("threads.c", "run 5000", THREADS_C);
}
