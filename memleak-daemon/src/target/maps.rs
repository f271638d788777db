//! A process's mappings. Paths are any bytes, which procfs parsers that want UTF-8 refuse.

use std::{
    ffi::OsStr,
    fs, io,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub range: Range<u64>,
    pub executable: bool,
    pub offset: u64,
    pub inode: u64,
    /// As the process saw it, less any ` (deleted)`. Empty for anonymous memory.
    pub path: PathBuf,
}

impl Mapping {
    pub fn is_file(&self) -> bool {
        self.inode != 0 && self.path.is_absolute()
    }

    pub fn file_offset(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.range.start))
    }
}

/// In address order. Empty once the process has exited.
pub fn read_maps(task: &Path) -> io::Result<Vec<Mapping>> {
    Ok(fs::read(task.join("maps"))?.split(|&byte| byte == b'\n').filter_map(parse).collect())
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let executable = field()?.contains('x');
    let (offset, _device, inode) = (hex(field()?)?, field()?, field()?.parse().ok()?);
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let path = OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into();
    Some(Mapping { range: hex(start)?..hex(end)?, executable, offset, inode, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_spaces_and_raw_bytes_in_a_path() {
        let mapping =
            parse(b"1000-3000 r-xp 00002000 fe:01 77     /my dir/\xff.so (deleted)").unwrap();
        assert_eq!(mapping.path.as_os_str().as_bytes(), b"/my dir/\xff.so");
        assert_eq!((mapping.file_offset(0x1010), mapping.inode), (0x2010, 77));
        assert!(mapping.executable && mapping.is_file());
    }

    #[test]
    fn anonymous_memory_is_no_file() {
        assert!(!parse(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().is_file());
        assert_eq!(parse(b"1000 r-xp"), None);
    }
}
