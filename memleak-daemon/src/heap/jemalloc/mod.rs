//! Reads the records of jemalloc 5.2 and 5.3.

mod caches;
mod extents;
mod reader;
mod record;
mod tree;

pub use reader::find;
