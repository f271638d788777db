//! The few procfs files that watching reads. It reads thousands a pass, so each read is three
//! system calls, and none takes the target's memory map lock.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

const PF_KTHREAD: u64 = 0x0020_0000;

/// A process, told apart from any that has its PID later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// In clock ticks since boot.
    pub started: u64,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        Some(Self { pid, started: Stat::read(pid)?.started })
    }

    pub fn is_running(self) -> bool {
        self.task().is_some()
    }

    /// Its procfs folder, while it runs.
    pub fn task(self) -> Option<PathBuf> {
        let stat =
            Stat::read(self.pid).filter(|stat| stat.started == self.started && !stat.dead)?;
        Some(task(self.pid, &stat))
    }
}

#[derive(Debug, PartialEq)]
pub struct Stat {
    pub comm: String,
    pub threads: u32,
    pub started: u64,
    pub kernel: bool,
    /// Whether the main thread has exited. Others may live on.
    pub leaderless: bool,
    pub dead: bool,
}

impl Stat {
    pub fn read(pid: u32) -> Option<Self> {
        Self::parse(&read_line(format!("/proc/{pid}/stat"))?)
    }

    fn parse(text: &str) -> Option<Self> {
        // The name may hold anything, brackets included.
        let (comm, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_ascii_whitespace().take(20).collect();
        let threads = fields.get(17)?.parse().ok()?;
        let leaderless = matches!(fields[0], "Z" | "X");
        Some(Self {
            comm: comm.to_owned(),
            threads,
            started: fields.get(19)?.parse().ok()?,
            kernel: fields[6].parse::<u64>().ok()? & PF_KTHREAD != 0,
            leaderless,
            dead: leaderless && threads <= 1,
        })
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
    stat.leaderless.then(thread).flatten().unwrap_or(own)
}

pub fn cgroups(task: &Path) -> String {
    String::from_utf8_lossy(&fs::read(task.join("cgroup")).unwrap_or_default()).into_owned()
}

fn read_line(path: impl AsRef<Path>) -> Option<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let text = "7 (a) Z 1\n(b) S 1 7 7 0 -1 4194304 9 0 0 0 1 2 0 0 20 0 3 0 555 1 2\n";
        let stat = Stat::parse(text).unwrap();
        assert_eq!((stat.comm.as_str(), stat.threads, stat.started), ("a) Z 1\n(b", 3, 555));
        assert!(!stat.kernel && !stat.leaderless);
        assert_eq!(Stat::parse(&text[..40]), None);
    }

    #[test]
    fn a_reused_pid_is_another_process() {
        let own = Identity::of(std::process::id()).unwrap();
        assert!(own.is_running());
        assert!(!Identity { started: own.started + 1, ..own }.is_running());
    }
}
