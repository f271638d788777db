//! Reads the records of mimalloc, from 2.0.9 to 3.6.

mod arenas;
mod blocks;
mod map;
mod page;
mod paged;
mod reader;
mod segment;
mod segmented;

pub use reader::find;
