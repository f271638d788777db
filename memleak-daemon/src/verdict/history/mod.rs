//! Reads the history of live bytes and ages that continuous tracing gives.

mod climb;
mod pool;
mod rate;
mod read;
mod rest;
mod witness;

pub use pool::read_all;
pub use rest::goes_on;
