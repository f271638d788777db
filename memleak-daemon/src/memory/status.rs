//! The totals that procfs keeps of a process's memory.

use std::{io, path::Path};

use crate::model::memory::Resident;

/// Reads the resident totals of the process whose procfs folder is `task`. It takes no lock that
/// the process needs. `None` for a kernel thread or a zombie, which have no memory.
pub fn read_resident(task: &Path) -> io::Result<Option<Resident>> {
    // The name in it need not be UTF-8.
    Ok(parse(&String::from_utf8_lossy(&std::fs::read(task.join("status"))?)))
}

/// Its memory in RAM and in swap, with each shared page divided among those that share it. This walks
/// its page tables.
pub fn read_proportional(task: &Path) -> Option<u64> {
    let text = std::fs::read_to_string(task.join("smaps_rollup")).ok()?;
    Some((field(&text, "Pss:")? + field(&text, "SwapPss:").unwrap_or(0)) * 1024)
}

/// How many processes the kernel has killed for lack of memory since it started, in any cgroup.
pub fn read_oom_kills() -> Option<u64> {
    field(&std::fs::read_to_string("/proc/vmstat").ok()?, "oom_kill")
}

fn parse(status: &str) -> Option<Resident> {
    let bytes = |name| field(status, name).map(|kib| kib.saturating_mul(1024));
    Some(Resident {
        anonymous_bytes: bytes("RssAnon:")?,
        file_bytes: bytes("RssFile:")?,
        shared_bytes: bytes("RssShmem:")?,
        swap_bytes: bytes("VmSwap:").unwrap_or(0),
        writable_bytes: bytes("VmData:")?,
        threads: field(status, "Threads:")?,
    })
}

/// The number after `name`, in a file of one name and number per line.
pub(super) fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_read_in_bytes() {
        let status = "Name:\tRssAnon: 9\nRssAnon:\t 8 kB\nRssFile:\t4 kB\nRssShmem:\t2 kB\n\
                      VmData:\t100 kB\nVmSwap:\t1 kB\nThreads:\t3\n";
        let resident = parse(status).unwrap();
        assert_eq!((resident.bytes(), resident.held_bytes()), (14 * 1024, 11 * 1024));
        assert_eq!((resident.writable_bytes, resident.threads), (102_400, 3));
        assert_eq!(parse("Name:\tkthreadd\nThreads:\t1\n"), None);
    }
}
