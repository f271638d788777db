//! Reads the records of gperftools' tcmalloc, from 2.8 to 2.18.

mod caches;
mod find;
mod reader;
mod records;

pub use reader::find;
