//! Finds the file that a process maps, after overlayfs has put a copy in its place.
//!
//! Any change to a file of a lower layer, even `chmod`, copies it up. Its path and its descriptors
//! then lead to the copy, and so would a probe, while the process still runs the original. The two
//! look alike in every way but one: they share no page of memory.

use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::{ffi::OsStringExt, fs::FileExt},
    path::{Path, PathBuf},
};

use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, fstatfs};

use super::{
    Mapping,
    debug_file::{find_under, open_regular},
};
use crate::arch::page_size;

/// How many pages of a mapping are searched for a resident one, and how many of those are compared.
const SEARCHED: u64 = 1024;
const COMPARED: usize = 3;
/// overlayfs's own limit.
const MAX_LAYERS: usize = 500;

/// Bits of a `pagemap` entry. The frame reads as zero without `CAP_SYS_ADMIN`.
const RESIDENT_FILE: u64 = 1 << 63 | 1 << 61;
const MAPPED_ONCE: u64 = 1 << 56;
const FRAME: u64 = (1 << 55) - 1;

/// Whether `file` is on overlayfs, and no longer what the process whose folder is `task` maps.
pub fn is_copied_up(task: &Path, mapping: &Mapping, file: &File) -> bool {
    fstatfs(file).is_ok_and(|it| it.filesystem_type() == OVERLAYFS_SUPER_MAGIC)
        && differs(task, mapping, file) == Some(true)
}

/// The lower layer's file, if `file` has been copied up and memleak can reach that layer.
pub fn original(task: &Path, mapping: &Mapping, file: &File) -> Option<File> {
    is_copied_up(task, mapping, file).then_some(())?;
    let (layers, path) = layers(&fs::read(task.join("mountinfo")).ok()?, &mapping.path)?;
    let open = |layer: &PathBuf| {
        open_regular(find_under(find_under(File::open("/").ok()?, layer)?, &path)?)
    };
    layers
        .iter()
        .take(MAX_LAYERS)
        .find_map(open)
        .filter(|lower| differs(task, mapping, lower) == Some(false))
}

/// Whether the process's pages are provably not the file's.
fn differs(task: &Path, mapping: &Mapping, file: &File) -> Option<bool> {
    let [theirs, ours] =
        [task, Path::new("/proc/self")].map(|task| File::open(task.join("pagemap")).ok());
    let entry = |pagemap: &Option<File>, address: u64| {
        let mut entry = [0; 8];
        pagemap.as_ref()?.read_exact_at(&mut entry, address / page_size() * 8).ok()?;
        Some(u64::from_ne_bytes(entry)).filter(|entry| entry & RESIDENT_FILE == RESIDENT_FILE)
    };
    super::truncation::survive();
    // SAFETY: one byte of a page is read and ignored, and `truncation` covers a file that shrinks.
    let own = unsafe { memmap2::Mmap::map(file) }.ok()?;
    let compare = |address: u64| {
        entry(&theirs, address)?;
        let Some(byte) = own.get(mapping.file_offset(address) as usize) else { return Some(true) };
        std::hint::black_box(*byte);
        let (a, b) = (entry(&theirs, address)?, entry(&ours, std::ptr::from_ref(byte) as u64)?);
        Some((a ^ b) & FRAME != 0 || (a | b) & MAPPED_ONCE != 0)
    };
    let pages = mapping.range.clone().step_by(page_size() as usize).take(SEARCHED as usize);
    // The kernel may move any one page between the two looks.
    pages.filter_map(compare).take(COMPARED).reduce(|a, b| a && b)
}

/// The lower layers of the mount that holds `path`, topmost first, and the path within them.
fn layers(mountinfo: &[u8], path: &Path) -> Option<(Vec<PathBuf>, PathBuf)> {
    let mounts = mountinfo.split(|&byte| byte == b'\n').filter_map(|line| {
        let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
        let within = path.strip_prefix(unescape(fields.get(4)?)).ok()?;
        Some((within, unescape(fields[3]), *fields.last()?))
    });
    // Of those at one place, the last covers the others.
    let (within, root, options) =
        mounts.rev().min_by_key(|(within, ..)| within.as_os_str().len())?;
    let lists = options.split(|&byte| byte == b',').filter_map(|option| {
        option.strip_prefix(b"lowerdir=").or(option.strip_prefix(b"lowerdir+="))
    });
    let layers = lists.flat_map(|list| list.split(|&byte| byte == b':')).map(unescape);
    Some((layers.filter(|layer| layer.is_absolute()).collect(), root.join(within)))
}

/// The kernel writes awkward bytes in octal, as in `\040`.
fn unescape(mut text: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let digits =
            rest.get(..3).filter(|_| first == b'\\').and_then(|it| str::from_utf8(it).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(escaped.unwrap_or(first));
        text = &rest[escaped.map_or(0, |_| 3)..];
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_mount_gives_the_layers() {
        let mounts = b"1 0 0:1 / / rw - overlay overlay rw,lowerdir=/outer,upperdir=/u
2 1 0:2 /usr /my\\040app rw - overlay overlay rw,lowerdir=/a:/b\\040c,lowerdir+=/d,upperdir=/u
3 1 0:3 / /proc rw - proc proc rw\n";
        let (layers, path) = layers(mounts, Path::new("/my app/lib/libc.so")).unwrap();
        assert_eq!(layers, ["/a", "/b c", "/d"].map(PathBuf::from));
        assert_eq!(path, Path::new("/usr/lib/libc.so"));
    }
}
