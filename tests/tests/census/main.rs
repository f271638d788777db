//! `memleak heap` on real processes, under each allocator.

/// A test of this name for each allocator, which calls the function of that name.
macro_rules! under_each_allocator {
    ($test:ident) => {
        under_each_allocator!($test: glibc Glibc, jemalloc Jemalloc, mimalloc Mimalloc, tcmalloc Tcmalloc);
    };
    ($test:ident and musl) => {
        under_each_allocator!($test: glibc Glibc, jemalloc Jemalloc, mimalloc Mimalloc, tcmalloc Tcmalloc, musl Musl);
    };
    ($test:ident: $($name:ident $allocator:ident),*) => {
        mod $test {$(
            #[test]
            fn $name() {
                super::$test(memleak_tests::Allocator::$allocator);
            }
        )*}
    };
}

mod architectures;
mod command;
mod cores;
mod damage;
mod harm;
mod hoard;
mod kept;
mod rights;
mod scan;
mod series;
mod statistics;
mod traces;

use memleak_tests::{Process, Report, memleak, run};

/// The process in the JSON report of `memleak heap PID OPTIONS`.
#[track_caller]
fn census(pid: u32, options: &[&str]) -> Process {
    let finished = run(memleak(&["heap", &pid.to_string(), "--format", "json"]).args(options));
    Report::parse(&finished.success().stdout).process().clone()
}
