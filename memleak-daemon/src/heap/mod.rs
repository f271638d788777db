//! The census: what a heap holds, by the allocator's own records. Pure: it reads only through an
//! address space, and never writes, pauses or faults in a page.

pub mod pages;
pub mod reader;

use reader::Finder;

/// One for each allocator whose records can be read.
pub const FINDERS: &[Finder] = &[];
