//! How a program image came to its end.

use std::os::fd::AsRawFd;

use nix::sys::signal::Signal;

use super::{
    process::{Process, executable},
    stat::read_line,
};
use crate::model::{
    Ended,
    fate::{Fate, now},
};

/// Among the fields of `stat` that follow the name.
const EXIT_CODE: usize = 49;

impl Process {
    /// `Exec` or `Exit`, if the image is gone.
    pub fn departure(&self) -> Option<Ended> {
        // An exit gives up the address space a moment before it is complete.
        let runs = || self.live_thread().is_some() && executable(&self.task()).is_some();
        self.image_is_gone().then(|| if runs() { Ended::Exec } else { Ended::Exit })
    }

    /// As of now. `None` unless `how` is the end of the program.
    pub fn fate(&self, how: Ended) -> Option<Fate> {
        let fate = Fate::of(how, now())?;
        let has_exited = how != Ended::Exec && self.image_is_gone();
        let status = has_exited.then(|| self.unreaped_status().or_else(|| self.reaped_status()));
        Some(status.flatten().map_or(fate.clone(), |status| with_status(fate, status)))
    }

    fn unreaped_status(&self) -> Option<i32> {
        let stat = read_line(format!("/proc/{}/stat", self.pid()))?;
        let status = stat.rsplit_once(')')?.1.split_ascii_whitespace().nth(EXIT_CODE)?;
        // The field reads as zero to those who may not look, and this link is guarded alike.
        let may_look = std::fs::read_link(format!("/proc/{}/ns/pid", self.pid())).is_ok();
        // Once it is reaped, the PID may be another's.
        status.parse().ok().filter(|_| may_look && self.handle.stat().is_some())
    }

    /// Linux keeps it since 6.15.
    fn reaped_status(&self) -> Option<i32> {
        let wanted = libc::PIDFD_INFO_EXIT.into();
        // SAFETY: zeros are a valid `pidfd_info`, and the request holds its size.
        let (result, info) = unsafe {
            let mut info: libc::pidfd_info = std::mem::zeroed();
            info.mask = wanted;
            (libc::ioctl(self.exit_fd().as_raw_fd(), libc::PIDFD_GET_INFO, &raw mut info), info)
        };
        (result == 0 && info.mask & wanted != 0).then_some(info.exit_code)
    }
}

/// `status` is as `wait` gives it.
pub fn with_status(fate: Fate, status: i32) -> Fate {
    let name =
        |number| Signal::try_from(number).map_or(format!("signal {number}"), |it| it.to_string());
    Fate {
        status: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
        signal: libc::WIFSIGNALED(status).then(|| name(libc::WTERMSIG(status))),
        ..fate
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::Write,
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn a_child_that_is_not_yet_reaped_tells_how_it_ended() {
        for (script, words) in
            [("exit 3", "exited with status 3"), ("kill -ABRT $$", "crashed (SIGABRT)")]
        {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("ulimit -c 0; echo; read line; {script}")]);
            let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
            let process = Process::open(child.id()).unwrap();
            assert_eq!(process.departure(), None);
            writeln!(child.stdin.take().unwrap()).unwrap();
            while !process.has_exited() {
                std::thread::yield_now();
            }
            assert_eq!(process.fate(process.departure().unwrap()).unwrap().words(), words);
            child.wait().unwrap();
        }
    }
}
