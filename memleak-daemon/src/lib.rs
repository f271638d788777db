//! memleak finds native memory leaks in running Linux processes.
//!
//! The supported interface is the `memleak` command. The library exports its entry point, and
//! hidden modules that only this workspace's benchmarks may rely on.

#[doc(hidden)]
pub mod aim;
mod arch;
mod awake;
#[doc(hidden)]
pub mod books;
mod ceiling;
#[doc(hidden)]
pub mod census;
#[doc(hidden)]
pub mod cli;
mod dwarf;
#[doc(hidden)]
pub mod heap;
mod last_resort;
#[doc(hidden)]
pub mod ledger;
mod locks;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod model;
mod own_heap;
mod pace;
mod patience;
#[doc(hidden)]
pub mod probe;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod scan;
#[doc(hidden)]
pub mod serve;
mod service;
#[doc(hidden)]
pub mod session;
mod spans;
#[doc(hidden)]
pub mod stack;
#[doc(hidden)]
pub mod target;
#[doc(hidden)]
pub mod trend;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod verdict;
mod watch;
#[doc(hidden)]
pub mod window;

pub use cli::run;

/// The settings of the property tests: quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(128) }
}
