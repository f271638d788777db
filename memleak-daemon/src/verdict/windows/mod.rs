//! Reads what windows show. A site leaks only if its survivors pile up, take fresh memory, and are
//! matched by growth in the process.

mod corroborate;
mod heap;
mod survivors;

pub use heap::{read_heap, too_brief, too_sparse, unseen_rise};
pub use survivors::LEAST_MOMENTS;
