//! What the benchmarks of the tracer share.

mod figures;
mod jobs;
mod outcome;
mod private;
pub mod redis;
mod slice;
mod table;
mod tool;
mod twins;

pub use figures::{Mean, median};
pub use jobs::{in_parallel, pin};
pub use outcome::{Outcome, percent};
pub use private::Private;
pub use slice::Slice;
pub use table::{Table, goal};
pub use tool::{Attached, EMPTY, EMPTY_RETURN, EXACT, SAMPLED, Tool};
pub use twins::{lost_to, lost_to_a_trace, ratios};

/// A part of a benchmark that can be run alone.
pub type Section = (&'static str, fn());

/// Runs the sections that the arguments name, or else all of `usual`.
pub fn run_sections(usual: &[Section], on_request: &[Section]) {
    let known = [usual, on_request].concat();
    let find = |name: String| {
        known.iter().find(|section| section.0 == name).copied().unwrap_or_else(|| {
            let names: Vec<_> = known.iter().map(|section| section.0).collect();
            eprintln!("there is no section {name:?}; choose from: {}", names.join(", "));
            std::process::exit(2)
        })
    };
    let chosen: Vec<_> = std::env::args().skip(1).map(find).collect();
    for (_, run) in if chosen.is_empty() { usual } else { &chosen } {
        run();
    }
}
