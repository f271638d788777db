//! The census of a running process: the I/O around `heap`.

mod allowance;
mod categories;
mod dumped;
mod observer;
mod room;
mod taker;
mod watcher;

pub use allowance::Allowance;
pub use categories::runtime_of;
pub use dumped::of_dump;
pub use observer::{Latest, Observer, SharedObserver};
pub use room::for_report;
pub use taker::Taker;
pub use watcher::Watcher;
