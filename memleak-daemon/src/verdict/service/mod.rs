//! Pools the evidence of a service's processes, so that many short lives add up to one verdict.

mod life;
mod lines;
mod pool;
mod splice;
mod summary;
mod tally;
#[cfg(test)]
mod tests;

pub use life::{Life, MATURE, Role, Trail};
pub use pool::pool;
pub use summary::conclude;
