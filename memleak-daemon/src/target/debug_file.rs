//! Finds the separate debug file of a module, and opens files under a target's root.

use std::{
    ffi::OsStr,
    fs::File,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use object::Object;

use super::Elf;

const DEBUG_ROOT: &str = "/usr/lib/debug";
/// The largest debug file that can be matched without a build id.
const MAX_CHECKSUMMED: usize = 1 << 30;

/// Finds a path without opening what is there. No symbolic link can lead outside `root`.
pub fn find_under(root: impl AsFd, path: &Path) -> Option<OwnedFd> {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
    openat2(root, path, how.resolve(ResolveFlag::RESOLVE_IN_ROOT)).ok()
}

/// Opens what was found, unless it is a device, a pipe or anything else that opening could disturb.
pub fn open_regular(found: OwnedFd) -> Option<File> {
    let path = format!("/proc/self/fd/{}", found.as_raw_fd());
    Path::new(&path).is_file().then(|| File::open(&path).ok())?
}

/// Looks where debuggers do: in the target's file system, then in this one.
pub fn find(elf: &Elf, path: &Path, task: &Path) -> Option<Elf> {
    let parsed = elf.parsed()?;
    let link = parsed.gnu_debuglink().ok().flatten();
    let mut places = Vec::new();
    if let Some((first, rest)) = elf.build_id().and_then(|id| id.split_at_checked(2)) {
        places.push(PathBuf::from(format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug")));
    }
    if let Some((name, folder)) = link.map(|(name, _)| OsStr::from_bytes(name)).zip(path.parent()) {
        let mirrored = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(folder));
        places.extend([folder, &folder.join(".debug"), &mirrored].map(|folder| folder.join(name)));
    }
    let belongs = |candidate: &Elf| match (elf.build_id(), link) {
        (Some(id), _) => candidate.build_id() == Some(id),
        (None, Some((_, checksum))) => {
            candidate.bytes().len() <= MAX_CHECKSUMMED && crc(candidate.bytes()) == checksum
        }
        (None, None) => false,
    };
    let roots: Vec<_> =
        [&task.join("root"), Path::new("/")].into_iter().flat_map(File::open).collect();
    let found = roots
        .iter()
        .flat_map(|root| places.iter().filter_map(move |place| find_under(root, place)));
    found.filter_map(|found| Elf::new(open_regular(found)?).ok()).find(|candidate| {
        (candidate.has_dwarf() || candidate.has_section(".symtab")) && belongs(candidate)
    })
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
