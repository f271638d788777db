//! Reads a series of censuses: each type, the heap as a whole, and what they say of the process.

mod cause;
mod doubling;
mod drift;
mod garbage;
mod headline;
mod heap;
mod lead;
mod read;
mod rollup;
mod runtime;
mod setting;
#[cfg(test)]
mod tests;
mod trade;
mod witness;

pub use cause::{cause, remedy};
pub use garbage::{garbage, is_garbage};
pub use headline::headline;
pub use heap::{judge, unjudged_pools};
pub use lead::lead;
pub use rollup::conclude;
pub use runtime::add_sites;
