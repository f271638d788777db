//! Reads the records of musl's malloc, from 1.2.1 on.

mod group;
mod reader;

pub use reader::find;
