//! What memleak knows of other languages' runtimes: their objects, their own heaps and their frames.
//! Pure: it reads only through an address space.

mod areas;
mod go;
mod holders;
mod hotspot;
mod lines;
mod marks;
mod memory;
mod paths;
pub mod python;
mod strangers;
mod sums;
mod v8;
mod weaver;

use std::sync::Arc;

pub use lines::{Line, Lines};
pub use memory::resident_word;
pub use weaver::{CodeFinder, Return, Weaver};

use crate::{
    heap::runtime::{CollectorFinder, RuntimeFinder},
    model::Language,
    target::Module,
};

/// One for each runtime whose objects lie in an allocator's blocks.
pub const FINDERS: &[RuntimeFinder] = &[python::find];
/// One for each that has a collected heap of its own.
pub const COLLECTORS: &[CollectorFinder] =
    &[hotspot::collector, v8::collector, go::collector, strangers::collector];
/// One for each whose frames lie on the native stack.
pub const CODE: &[CodeFinder] = &[hotspot::code, v8::code, go::code];

/// The installed package that a library belongs to, in a process of that language.
pub fn package_of(language: Language, path: &str) -> Option<&str> {
    match language {
        Language::Python => python::package_of(path),
        Language::Javascript => v8::package_of(path),
        _ => None,
    }
}

/// The language whose frames are read from the runtime in a file, if that has one.
pub fn language_of(module: &Arc<Module>) -> Option<Language> {
    CODE.iter().find_map(|find| find(module)).map(|code| code.language())
}
