//! From return addresses to sites: unwinding, interning and names.

mod dwarf;
mod look_up;
mod naming;
mod perf_map;
mod precedents;
mod sites;
mod space;
pub mod symbols;
mod unwind;
mod wrappers;

pub use naming::{Named, Namer};
pub use perf_map::PerfMap;
pub use precedents::Precedents;
pub use sites::{Sites, Stack};
pub use space::{Location, Space};
pub use unwind::{StackCopies, resume};

#[cfg(test)]
mod mutation_tests;
