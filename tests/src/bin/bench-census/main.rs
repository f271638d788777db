//! What a census costs, and what a series of them finds, under each allocator.

mod cost;
mod verdicts;

use memleak_tests::{Allocator, Child, Program, bench::run_sections};

fn main() {
    run_sections(
        &[
            ("size", cost::size),
            ("throughput", cost::throughput),
            ("pace", cost::pace),
            ("leak", verdicts::leak),
            ("twin", verdicts::twin),
        ],
        &[],
    );
}

/// Leaks ten blocks a second, unless its `fate` is healthy. A `rate` of 0 is flat out.
fn service(allocator: Allocator, rate: &str, fate: &str) -> Child {
    Child::ready(allocator.shared(&Program::new("census/service.cpp")).args([rate, fate, "10"]))
}
