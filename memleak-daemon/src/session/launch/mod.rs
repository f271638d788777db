//! Runs a command, and traces it from its first allocation.
//!
//! The command is held with ptrace wherever probes must go in first: at exec, at fork, and as the
//! loader maps each library. It is held again as it exits, while its memory is still there.
//! Nothing is written to it, and the kernel lets it go if memleak dies.

mod follow;
mod spawn;

use std::process::ExitStatus;

pub use spawn::Command;

use super::Session;

/// Called on the thread that holds the command.
pub trait Watcher: Send + 'static {
    /// Whether a process that is held at its start, or at that of a program, is to be traced.
    fn admits(&mut self, pid: u32) -> bool;

    /// A thread of process `pid` is held at its exit.
    fn thread_exits(&mut self, pid: u32, tid: u32);

    /// The last thread of a traced process is held at its exit.
    fn process_exits(&mut self, session: &Session);

    /// A program or child runs on untraced.
    fn cannot_trace(&mut self, pid: u32, error: anyhow::Error);

    /// The command has ended, or couldn't start.
    fn finished(&mut self, status: anyhow::Result<ExitStatus>);
}
