//! The scan's only contact with the target: its mappings, memory, threads and ELF files.

mod awake;
mod memory;
mod modules;
mod names;
mod pause;
mod resident;
mod threads;

pub use memory::{Gone, Target};
pub use modules::{Image, Symbol};
pub use names::demangle;
pub use pause::{Pause, Unpausable};
pub use threads::Thread;
