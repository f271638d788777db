//! Forks the command, and keeps it from starting until it can be followed.

use std::{
    ffi::{CString, OsString},
    io::{self, PipeReader, PipeWriter, Read, Write, pipe},
    os::unix::ffi::OsStrExt,
    thread,
};

use anyhow::{Context, Result, anyhow};
use nix::{
    sys::ptrace::{self, Options as Trace},
    unistd::{ForkResult, Pid, fork},
};

use super::{Watcher, follow::Follower};
use crate::session::{Options, Tracer};

/// Exits without running if it is dropped unstarted.
pub struct Command {
    pid: Pid,
    name: String,
    gate: PipeWriter,
    /// Carries `errno` if exec fails.
    failure: PipeReader,
}

impl Command {
    /// Call it before starting threads or changing limits, which the command would inherit.
    pub fn fork(words: &[OsString]) -> Result<Self> {
        let name = words.first().context("no command was given")?.to_string_lossy().into_owned();
        let words = words
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> =
            words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let ((mut waiting, gate), (failure, mut report)) = (pipe()?, pipe()?);
        // SAFETY: the child only makes system calls.
        if let ForkResult::Parent { child } = unsafe { fork() }.context("cannot fork")? {
            return Ok(Self { pid: child, name, gate, failure });
        }
        drop(gate);
        // SAFETY: `pointers` is a null-terminated list of strings that outlive the call.
        unsafe {
            // Rust's runtime ignores it, which exec would pass on.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            if waiting.read_exact(&mut [0]).is_ok() {
                libc::execvp(pointers[0], pointers.as_ptr());
                let _ = report
                    .write(&io::Error::last_os_error().raw_os_error().unwrap_or(0).to_ne_bytes());
            }
            libc::_exit(127)
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    /// Lets the command run, and follows it on a thread of its own.
    pub fn start(self, tracer: Tracer, options: Options, mut watcher: impl Watcher) -> Result<()> {
        thread::Builder::new().name("command".into()).spawn(move || {
            if let Err(error) = self.run(Follower::new(tracer, options, &mut watcher)) {
                watcher.finished(Err(error));
            }
        })?;
        Ok(())
    }

    fn run(mut self, follower: Follower<impl Watcher>) -> Result<()> {
        let mut events = Trace::PTRACE_O_TRACESYSGOOD
            | Trace::PTRACE_O_TRACEEXEC
            | Trace::PTRACE_O_TRACEEXIT
            | Trace::PTRACE_O_TRACECLONE;
        if follower.follows_forks() {
            events |= Trace::PTRACE_O_TRACEFORK | Trace::PTRACE_O_TRACEVFORK;
        }
        ptrace::seize(self.pid, events)
            .context("cannot hold the command with ptrace; start it yourself and use `trace -p`")?;
        self.gate.write_all(&[0])?;
        follower.follow(self.pid, || {
            let mut code = [0; 4];
            self.failure.read_exact(&mut code).ok()?;
            let error = anyhow!(io::Error::from_raw_os_error(i32::from_ne_bytes(code)));
            Some(
                error
                    .context(format!("cannot run `{}`; check its path and permissions", self.name)),
            )
        })
    }
}
