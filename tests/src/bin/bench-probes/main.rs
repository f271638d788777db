//! What the probes cost with the budget off, and what memleak itself needs.

mod attach;
mod blocks;
mod loss;
mod pairs;
mod target;

fn main() {
    memleak_tests::bench::run_sections(
        &[
            ("pairs", pairs::glibc),
            ("allocators", pairs::allocators),
            ("crowd", pairs::crowd),
            ("loss", loss::run),
            ("attach", attach::run),
            ("blocks", blocks::run),
        ],
        &[],
    );
}
