//! Reads the history of live bytes and ages that continuous tracing gives.

mod climb;
mod pool;
mod rate;
mod read;
mod rest;
mod witness;

pub use climb::{Climb, Rise};
pub use pool::read_all;
pub use rest::{goes_on, wavering};
pub use witness::{STEADY, VERY_STEADY, piling, rising};
