//! Tracing processes: joins the probes, the stacks, the ledger and the trend.
//!
//! One reader thread drains the ring into every session's books. Each session has a pilot, which
//! moves its probes in and out and must never be kept waiting, and a keeper for the slow chores.
//! Locks are taken in the order: reader, books, anything else.

mod books;
mod handle;
mod keeper;
mod launch;
mod meter;
mod options;
mod pilot;
mod priority;
mod probes;
mod reader;
mod source;
mod summary;
mod tracer;
mod warnings;
mod windowed;

pub use handle::{Progress, Session};
pub use launch::{Command, Watcher};
pub use options::{Options, Sampling};
pub use tracer::{Notice, Tracer};

use crate::locks::lock;
pub use crate::probe::Size;
