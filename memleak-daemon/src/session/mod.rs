//! Tracing processes: the threads and the I/O around the books.
//!
//! One reader drains the ring into each session's inbox, and touches nothing else that could keep
//! it waiting. Each session has a clerk, which finds the site of each event and enters it in the
//! books; a pilot, which moves the probes in and out; a keeper for the slow chores; and a thread
//! that takes the censuses, and aims the probes by them.

mod aiming;
mod births;
mod breeder;
mod clerk;
mod closers;
mod core;
mod counting;
mod desk;
mod floor;
mod handle;
mod host;
mod inbox;
mod keeper;
mod launch;
mod life;
mod looks;
mod options;
mod orders;
mod pilot;
mod prints;
mod priority;
mod probes;
mod reader;
mod sampler;
mod sights;
mod spotter;
mod status;
mod summary;
mod tracer;
mod warnings;

pub use handle::{Progress, Session};
pub use host::Notice;
pub use launch::{Command, Watcher};
pub use options::{Options, Sampling};
pub use tracer::Tracer;

pub use crate::probe::Size;
