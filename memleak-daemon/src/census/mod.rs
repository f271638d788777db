//! The census of a running process: the I/O around `heap`.

mod allowance;
mod dumped;
mod observer;
mod taker;
mod watcher;

pub use allowance::Allowance;
pub use dumped::of_dump;
pub use observer::{Latest, Observer, SharedObserver, for_report};
pub use taker::Taker;
pub use watcher::Watcher;
