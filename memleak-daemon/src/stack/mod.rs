//! From return addresses to sites: unwinding, interning and names.

mod dwarf;
mod look_up;
mod naming;
mod perf_map;
mod precedents;
mod resolver;
mod samples;
mod sites;
mod space;
pub mod symbols;
mod unwind;
mod wrappers;

pub use naming::{Named, Namer};
pub use perf_map::PerfMap;
pub use resolver::{Catalogue, LEAST_WALK, Resolver};
pub use samples::Samples;
pub use sites::{Sites, Stack};
pub use space::{Location, Space};

#[cfg(test)]
mod mutation_tests;
