//! The census of a running process: the I/O around `heap`.

mod taker;

pub use taker::Taker;
