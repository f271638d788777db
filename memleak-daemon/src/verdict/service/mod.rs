//! Pools the evidence of a service's processes, so that many short lives add up to one verdict.

mod life;
mod lines;
mod pool;
mod rows;
mod sites;
mod splice;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod tips;
mod types;

pub use life::{Life, MATURE, Role, Trail};
pub use pool::pool;
pub use summary::{conclude, excuse_parents};
pub use tips::{heed, tips};
