//! Honest results from windows.
//!
//! Frees between windows go unseen, so a block that outlives its window is not thereby leaked.
//! Such a survivor is watched through its contents, and a site is `leaking` only if its survivors
//! pile up, take fresh memory, and are matched by growth in the process.

mod deaths;
mod evidence;
mod judge;
mod survivors;
mod witness;

pub use evidence::{Evidence, Horizon};
pub use judge::{Judgement, LEAST_MOMENTS, LEAST_SECONDS, judge};
pub use survivors::{PRINT_BYTES, Survivors, thin};
pub use witness::Witness;

const SECOND: u64 = 1_000_000_000;

/// A block that has been seen intact at this age is no temporary that a window's edge cut off.
const SETTLED: u64 = SECOND;

#[cfg(test)]
mod tests;
