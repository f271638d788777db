//! The calls of the allocator in a process's own code, and where each can be probed.

mod loaded;
mod search;

pub use search::{Caller, Callers};
