//! The few procfs files that watching reads. It reads thousands a pass, so each read is three
//! system calls, and none takes the target's memory map lock.

use std::{
    fs, io,
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::target::{Stat, read_line};

/// A process, told apart from any that has its PID later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// In clock ticks since boot.
    pub started: u64,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        Some(Self { pid, started: Stat::of_process(pid)?.started })
    }

    /// The seconds since it began.
    pub fn age(self) -> f64 {
        let up = nix::time::ClockId::CLOCK_BOOTTIME
            .now()
            .map(std::time::Duration::from)
            .unwrap_or_default();
        up.as_secs_f64() - self.started as f64 / procfs::ticks_per_second() as f64
    }

    pub fn is_running(self) -> bool {
        self.task().is_some()
    }

    /// Its procfs folder, while it runs.
    pub fn task(self) -> Option<PathBuf> {
        let stat = Stat::of_process(self.pid)
            .filter(|stat| stat.started == self.started && !stat.is_dead())?;
        Some(task(self.pid, &stat))
    }
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub resident: u64,
    pub anonymous: u64,
    /// Of the executable's code, so that a change is a sign of an exec.
    pub code: u64,
}

impl Sizes {
    pub fn read(task: &Path) -> Option<Self> {
        let text = read_line(task.join("statm"))?;
        let mut pages = text.split(' ').map(|field| field.parse::<u64>().ok());
        let mut next = || Some(pages.next()?? * procfs::page_size());
        let (_, resident, shared, code) = (next()?, next()?, next()?, next()?);
        Some(Self { resident, anonymous: resident.saturating_sub(shared), code })
    }
}

/// Each PID, with its folder's inode number. That changes if the PID is reused.
pub fn processes() -> io::Result<impl Iterator<Item = (u32, u64)>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino()))))
}

/// The folder that describes the process's memory, which an exited main thread's no longer does.
pub fn task(pid: u32, stat: &Stat) -> PathBuf {
    let own = PathBuf::from(format!("/proc/{pid}"));
    let thread = || Some(fs::read_dir(own.join("task")).ok()?.nth(1)?.ok()?.path());
    stat.exited.then(thread).flatten().unwrap_or(own)
}

pub fn cgroups(task: &Path) -> String {
    String::from_utf8_lossy(&fs::read(task.join("cgroup")).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_pid_is_another_process() {
        let own = Identity::of(std::process::id()).unwrap();
        assert!(own.is_running());
        assert!(!Identity { started: own.started + 1, ..own }.is_running());
    }
}
