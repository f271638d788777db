//! The harness of the end-to-end tests and benchmarks.
//!
//! Everything here panics on failure, with what the process printed so far. Every wait has a
//! limit, and every process is killed when its handle is dropped.
//!
//! ```no_run
//! use memleak_tests::{Program, Trace};
//!
//! let mut target = Program::new("example/leak.c").start();
//! let trace = Trace::attach(target.pid(), &["--exact"]);
//! target.ask("leak 10 100");
//! assert_eq!(trace.stop().process().site("leak_blocks").live_bytes, 1000);
//! ```

mod allocator;
pub mod bench;
pub mod caches;
mod cgroup;
mod child;
mod code;
mod daemon;
mod namespace;
mod program;
pub mod python;
pub mod release;
mod report;
mod runtime;
pub mod servers;
mod service;
mod trace;
mod wait;

pub use allocator::Allocator;
pub use cgroup::Cgroup;
pub use child::{Child, Finished, NOBODY, run};
pub use code::code;
pub use daemon::{Daemon, Response, daemon_command, http_get, port_in, port_of};
pub use namespace::in_pid_namespace;
pub use program::{Program, programs_dir, system_library, tool};
pub use report::{Finding, Frame, Process, Report, Site};
pub use runtime::Runtime;
pub use service::{Service, is_marked};
pub use trace::{Trace, memleak, memleak_path};
pub use wait::{wait_for, wait_until};
