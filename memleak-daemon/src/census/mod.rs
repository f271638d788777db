//! The census of a running process: the I/O around `heap`.

mod allowance;
mod observer;
mod taker;
mod watcher;

pub use allowance::Allowance;
pub use observer::{Latest, Observer};
pub use taker::Taker;
pub use watcher::Watcher;
