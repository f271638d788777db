//! What a census costs, and what a series of them finds, under each allocator.

mod cost;
mod verdicts;

use memleak_tests::bench::run_sections;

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
