//! What memleak knows of other languages' runtimes: their objects, their own heaps and their frames.
//! Pure: it reads only through an address space.

mod memory;
pub mod python;

use std::sync::Arc;

use crate::{heap::runtime::RuntimeFinder, model::Language};

/// One for each runtime whose objects can be counted.
pub const FINDERS: &[RuntimeFinder] = &[python::find];

/// A place in interpreted code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub language: Language,
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub number: Option<u32>,
}
