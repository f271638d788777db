//! What a scan needs of the target besides its memory: its threads, and a pause.

mod pause;
mod threads;

pub use pause::{Pause, Unpausable};
pub use threads::Thread;
