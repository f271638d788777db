//! Reads the records of glibc's malloc, from 2.27 to 2.43.

mod arena;
mod caches;
mod chain;
mod header;
mod mapped;
mod reader;
mod regions;

pub use header::Header;
pub use reader::find;
