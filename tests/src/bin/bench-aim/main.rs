//! Whether `memleak trace`, with defaults, names the line of a slow leak in a busy service, and what
//! that costs.

mod outcome;
mod server;
mod service;

use memleak_tests::bench::run_sections;

fn main() {
    run_sections(
        &[
            ("paced", service::paced),
            ("flat", service::flat_out),
            ("healthy", service::healthy),
            ("stalls", service::stalls),
            ("redis", server::throughput),
            ("latency", server::latency),
        ],
        &[],
    );
}
