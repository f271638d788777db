//! The census: what a heap holds, by the allocator's own records. Pure: it reads only through an
//! address space, and never writes, pauses or faults in a page.

mod census;
mod collected;
mod contents;
mod counter;
mod data;
#[cfg(test)]
pub mod fixture;
mod glibc;
mod jemalloc;
pub mod look;
mod mimalloc;
mod musl;
pub mod pages;
pub mod reader;
mod referrers;
pub mod remedy;
pub mod runtime;
mod sample;
pub mod series;
mod shape;
mod tally;
mod tcmalloc;
mod vtables;
mod watch;
pub mod words;

pub use census::{Block, Census, Count};
pub use contents::show_contents;
pub use counter::{Counter, Wanted};
pub use glibc::Header as ChunkHeader;
use reader::Finder;
pub use shape::Shape;
pub use watch::Sighting;

/// One for each allocator whose records can be read.
pub const FINDERS: &[Finder] =
    &[glibc::find, jemalloc::find, mimalloc::find, musl::find, tcmalloc::find];
