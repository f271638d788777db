//! What `memleak trace`, with defaults, makes of Python services, and what that costs them.

mod cost;
mod packages;
mod published;
mod services;

use memleak_tests::bench::run_sections;

fn main() {
    run_sections(
        &[
            ("leaks", services::leaks),
            ("busy", services::busy),
            ("healthy", services::healthy),
            ("published", published::leaks),
            ("fixed", published::fixed),
            ("cost", cost::run),
        ],
        &[],
    );
}
