//! The types of a program's variables, from its DWARF. Pure.
//!
//! A debug file may have gigabytes, so nothing is parsed ahead. A variable or a definition is sought by
//! its bytes, and only the units that it leads to are read.

mod file;
mod library;
mod locals;
mod outline;
mod search;
mod sections;
mod slots;
mod types;

pub use locals::{Frame, Home};
pub use sections::{Sections, Shelf};
pub use slots::{Holds, Slot};
pub use types::{Id, Shape, Type, Types};
