//! Reads the mappings in a process's `smaps` file.

use std::{
    io::{self, BufRead},
    ops::Range,
};

/// glibc reserves each further arena as a block of this size, aligned to it.
pub const ARENA: u64 = 64 << 20;
/// A larger area without access is reserved for later use, and guards nothing.
const LARGEST_GUARD: u64 = 1 << 20;

/// What backs a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Backing {
    #[default]
    Anonymous,
    Heap,
    Stack,
    File,
    SharedMemory,
    /// The kernel's own pages, such as the vDSO.
    Kernel,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub backing: Backing,
    /// A path, a name in brackets, or nothing.
    pub name: String,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub resident: u64,
    /// The resident bytes that another process maps too.
    pub shared: u64,
    pub swap: u64,
    /// The kernel's two-letter `VmFlags`.
    pub flags: String,
}

impl Mapping {
    pub fn accessible(&self) -> bool {
        self.readable || self.writable || self.executable
    }

    pub fn is_guard(&self) -> bool {
        !self.accessible() && self.size() <= LARGEST_GUARD
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.split(' ').any(|set| set == flag)
    }

    pub fn size(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }
}

/// The procfs crate refuses the whole file if one path is not UTF-8, so this reads it itself.
pub fn parse(mut smaps: impl BufRead) -> io::Result<Vec<Mapping>> {
    let mut mappings: Vec<Mapping> = Vec::new();
    let mut bytes = Vec::new();
    while smaps.read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        let (first, rest) = line.trim_end().split_once(' ').unwrap_or_default();
        let size = || rest.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0) << 10;
        match (first, mappings.last_mut()) {
            ("Rss:" | "Private_Hugetlb:", Some(last)) => last.resident += size(),
            ("Shared_Clean:" | "Shared_Dirty:", Some(last)) => last.shared += size(),
            ("Shared_Hugetlb:", Some(last)) => {
                last.resident += size();
                last.shared += size();
            }
            ("Swap:", Some(last)) => last.swap = size(),
            ("VmFlags:", Some(last)) => last.flags = rest.to_owned(),
            _ => mappings.extend(header(first, rest)),
        }
        bytes.clear();
    }
    Ok(mappings)
}

fn header(addresses: &str, rest: &str) -> Option<Mapping> {
    let (start, end) = addresses.split_once('-')?;
    let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    let mut fields = rest.splitn(5, ' ');
    let access = fields.next()?;
    let name = fields.nth(3).unwrap_or("").trim_start();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let in_memory = ["/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_hugepage", "[anon_shmem"];
    let backing = match name {
        _ if access.ends_with('s') && starts(&in_memory) => Backing::SharedMemory,
        _ if starts(&["[heap]", "[anon: glibc: malloc"]) => Backing::Heap,
        _ if starts(&["[stack", "[anon: glibc: pthread stack"]) => Backing::Stack,
        _ if name.is_empty() || starts(&["[anon:", "/dev/zero", "/anon_hugepage"]) => {
            Backing::Anonymous
        }
        _ if starts(&["["]) => Backing::Kernel,
        _ => Backing::File,
    };
    let [readable, writable, executable] = ['r', 'w', 'x'].map(|right| access.contains(right));
    let name = name.to_owned();
    Some(Mapping { range, backing, name, readable, writable, executable, ..Mapping::default() })
}
