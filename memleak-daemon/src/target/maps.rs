//! A process's mappings, from `maps` or `smaps`. Paths are any bytes, which procfs parsers that
//! want UTF-8 refuse.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, BufRead, BufReader},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::spans::Span;

/// glibc reserves each further arena as a block of this size, aligned to it.
pub const ARENA: u64 = 64 << 20;
/// A larger area without access is reserved for later use, and guards nothing.
const LARGEST_GUARD: u64 = 1 << 20;

/// What backs a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub range: Span,
    pub backing: Backing,
    /// A path as the process saw it, less any ` (deleted)`; a name in brackets; or nothing.
    pub path: PathBuf,
    pub offset: u64,
    pub inode: u64,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub shared: bool,
    /// This and the rest come only from `smaps`.
    pub resident: u64,
    pub swap: u64,
    /// The kernel's two-letter `VmFlags`.
    pub flags: String,
}

impl Mapping {
    pub fn is_file(&self) -> bool {
        self.inode != 0 && self.path.is_absolute()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.path.as_os_str() == name
    }

    pub fn file_offset(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.range.start))
    }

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

/// Of the process whose procfs folder is `task`, in address order. Empty once it has exited.
pub fn read_maps(task: &Path) -> io::Result<Vec<Mapping>> {
    read(&task.join("maps"))
}

/// The same, with each one's use of memory. The kernel walks the page tables for that, holding a
/// lock that the process needs to map memory.
pub fn read_smaps(task: &Path) -> io::Result<Vec<Mapping>> {
    read(&task.join("smaps"))
}

fn read(file: &Path) -> io::Result<Vec<Mapping>> {
    parse_maps(BufReader::with_capacity(64 << 10, File::open(file)?))
}

/// Takes the text of either file.
pub fn parse_maps(text: impl BufRead) -> io::Result<Vec<Mapping>> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in text.split(b'\n') {
        let line = line?;
        let field = str::from_utf8(&line).ok().and_then(|line| line.split_once(':'));
        let (name, value) = field.unwrap_or_default();
        let size = || value.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0) << 10;
        match (name, mappings.last_mut()) {
            ("Rss" | "Private_Hugetlb" | "Shared_Hugetlb", Some(last)) => last.resident += size(),
            ("Swap", Some(last)) => last.swap = size(),
            ("VmFlags", Some(last)) => last.flags = value.trim().to_owned(),
            _ => mappings.extend(header(&line)),
        }
    }
    Ok(mappings)
}

fn header(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let (range, access) = (hex(start)?..hex(end)?, field()?);
    let (offset, _device, inode) = (hex(field()?)?, field()?, field()?.parse().ok()?);
    let name = fields.next().unwrap_or_default().trim_ascii_start();
    let [readable, writable, executable] = ['r', 'w', 'x'].map(|right| access.contains(right));
    Some(Mapping {
        range,
        backing: backing(name, access.ends_with('s')),
        path: OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into(),
        offset,
        inode,
        readable,
        writable,
        executable,
        shared: access.ends_with('s'),
        ..Mapping::default()
    })
}

pub(super) fn backing(name: &[u8], shared: bool) -> Backing {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it.as_bytes()));
    let in_memory = ["/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_hugepage", "[anon_shmem"];
    match () {
        () if shared && starts(&in_memory) => Backing::SharedMemory,
        () if starts(&["[heap]", "[anon: glibc: malloc"]) => Backing::Heap,
        () if starts(&["[stack", "[anon: glibc: pthread stack"]) => Backing::Stack,
        () if name.is_empty() || starts(&["[anon:", "/dev/zero", "/anon_hugepage"]) => {
            Backing::Anonymous
        }
        () if starts(&["["]) => Backing::Kernel,
        () => Backing::File,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_spaces_and_raw_bytes_in_a_path() {
        let mapping =
            header(b"1000-3000 r-xp 00002000 fe:01 77     /my dir/\xff.so (deleted)").unwrap();
        assert_eq!(mapping.path.as_os_str().as_bytes(), b"/my dir/\xff.so");
        assert_eq!((mapping.file_offset(0x1010), mapping.inode), (0x2010, 77));
        assert!(mapping.executable && mapping.is_file());
    }

    #[test]
    fn anonymous_memory_is_no_file() {
        assert!(!header(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().is_file());
        assert_eq!(header(b"1000 r-xp"), None);
    }
}
