//! Tells when a process has exited: by a pidfd or, before Linux 5.3 and in some sandboxes, by procfs.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd},
};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::stat::Stat;

pub struct Handle {
    pid: u32,
    /// In clock ticks since boot.
    started: u64,
    /// A pidfd, or else its procfs folder.
    fd: OwnedFd,
    is_pidfd: bool,
}

impl Handle {
    pub fn open(pid: u32, started: u64) -> io::Result<Self> {
        let (fd, is_pidfd) = match pidfd(pid) {
            Err(error) if is_withheld(&error) => {
                (File::open(format!("/proc/{pid}"))?.into(), false)
            }
            fd => (fd?, true),
        };
        Ok(Self { pid, started, fd, is_pidfd })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }

    /// Reading procfs can also fail for want of a descriptor, so `image_is_gone` must agree with it.
    pub fn has_exited(&self, image_is_gone: impl FnOnce() -> bool) -> bool {
        match self.is_pidfd {
            true => {
                poll(&mut [PollFd::new(self.fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
            }
            false => image_is_gone() && self.stat().is_none_or(|stat| stat.is_dead()),
        }
    }

    /// `None` once the process is reaped, even if another has its PID.
    pub fn stat(&self) -> Option<Stat> {
        Stat::of_process(self.pid).filter(|stat| stat.started == self.started)
    }
}

/// A trace waits on a pidfd, and cannot do without.
pub fn require_pidfds() -> Result<()> {
    pidfd(std::process::id()).map(drop).context("probes need pidfd_open; have the sandbox allow it")
}

fn is_withheld(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EPERM | libc::EACCES | libc::ENODEV))
}

fn pidfd(pid: u32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointers.
    match unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) }),
    }
}
