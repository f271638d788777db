//! What a scan needs of the target besides its memory: its threads and ELF files, and a pause.

mod awake;
mod modules;
mod names;
mod pause;
mod threads;

pub use modules::{Image, Symbol};
pub use names::demangle;
pub use pause::{Pause, Unpausable};
pub use threads::Thread;
