//! A process's or thread's `stat` file.

use std::{fs::File, io::Read, path::Path};

const PF_EXITING: u64 = 0x4;
const PF_KTHREAD: u64 = 0x0020_0000;

#[derive(Debug, PartialEq)]
pub struct Stat {
    pub comm: String,
    pub parent: u32,
    /// In the whole process.
    pub threads: u32,
    /// In clock ticks since boot.
    pub started: u64,
    pub kernel: bool,
    /// Whether the thread has begun to exit, and has done so. A process's other threads may outlive
    /// its main one.
    pub exiting: bool,
    pub exited: bool,
}

impl Stat {
    pub fn of_process(pid: u32) -> Option<Self> {
        Self::parse(&read_line(format!("/proc/{pid}/stat"))?)
    }

    /// Spares the kernel a sum over all the process's threads.
    pub fn of_thread(tid: u32) -> Option<Self> {
        Self::parse(&read_line(format!("/proc/{tid}/task/{tid}/stat"))?)
    }

    /// Whether all the process's threads have exited.
    pub fn is_dead(&self) -> bool {
        self.exited && self.threads <= 1
    }

    fn parse(text: &str) -> Option<Self> {
        // The name may hold anything, brackets included.
        let (comm, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_ascii_whitespace().take(20).collect();
        let flags: u64 = fields.get(6)?.parse().ok()?;
        Some(Self {
            comm: comm.to_owned(),
            parent: fields.get(1)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            kernel: flags & PF_KTHREAD != 0,
            exiting: flags & PF_EXITING != 0,
            exited: matches!(fields[0], "Z" | "X"),
        })
    }
}

pub fn threads(pid: u32) -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Whether the thread exists, and has not begun to exit.
pub(super) fn runs(tid: u32) -> bool {
    Stat::of_thread(tid).is_some_and(|stat| !stat.exiting)
}

/// The nanoseconds for which a process's main thread has run, and has waited for a core.
pub fn queue_times(pid: u32) -> Option<[u64; 2]> {
    let line = read_line(format!("/proc/{pid}/schedstat"))?;
    let mut times = line.split(' ').map(|it| it.parse().ok());
    Some([times.next()??, times.next()??])
}

/// A short procfs file, in three system calls: the daemon reads thousands a pass.
pub fn read_line(path: impl AsRef<Path>) -> Option<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let text = "7 (a) Z 1\n(b) S 1 7 7 0 -1 4194308 9 0 0 0 1 2 0 0 20 0 3 0 555 1 2\n";
        let stat = Stat::parse(text).unwrap();
        assert_eq!((stat.comm.as_str(), stat.threads, stat.started), ("a) Z 1\n(b", 3, 555));
        assert_eq!((stat.kernel, stat.exiting, stat.exited), (false, true, false));
        assert_eq!(Stat::parse(&text[..40]), None);
    }
}
