//! Finds the separate debug files of a module, and opens files under a target's root.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use gimli::{EndianSlice, LittleEndian, Reader};
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use object::{Object, ObjectSection};

use super::{Elf, elf::hex};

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
    let mut places = Vec::from_iter(elf.build_id().and_then(by_build_id));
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
    open_all(&places, task).find(|candidate| {
        (candidate.has_dwarf() || candidate.has_section(".symtab")) && belongs(candidate)
    })
}

/// The file into which dwz has moved what `elf`'s DWARF shares with others'.
pub fn find_supplement(elf: &Elf, task: &Path) -> Option<Elf> {
    let (name, id) = supplement_link(elf)?;
    let own = fs::read_link(elf.handle()).unwrap_or_default();
    let places = Vec::from_iter(by_build_id(&id).into_iter().chain([own.with_file_name(name)]));
    // In DWARF 5's form, the supplement has the same link, with no name.
    open_all(&places, task).find(|candidate| {
        candidate.build_id() == Some(&id)
            || supplement_link(candidate) == Some((Path::new(""), id.clone()))
    })
}

/// The build id of the file that [`find_supplement`] looks for.
pub fn supplement_id(elf: &Elf) -> Option<String> {
    supplement_link(elf).map(|(_, id)| id)
}

fn supplement_link(elf: &Elf) -> Option<(&Path, String)> {
    let parsed = elf.parsed()?;
    let standard = || {
        // A version and a flag come first.
        let link = parsed.section_by_name(".debug_sup")?.data().ok()?.get(3..)?;
        let mut link = EndianSlice::new(link, LittleEndian);
        let (name, length) = (link.read_null_terminated_slice().ok()?, link.read_uleb128().ok()?);
        Some((name.slice(), link.slice().get(..length as usize)?))
    };
    let (name, id) = parsed.gnu_debugaltlink().ok().flatten().or_else(standard)?;
    Some((Path::new(OsStr::from_bytes(name)), hex(id)))
}

fn by_build_id(id: &str) -> Option<PathBuf> {
    let (first, rest) = id.split_at_checked(2)?;
    Some(format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug").into())
}

fn open_all(places: &[PathBuf], task: &Path) -> impl Iterator<Item = Elf> {
    let roots = [task.join("root"), "/".into()].into_iter().flat_map(File::open);
    let found =
        roots.flat_map(|root| places.iter().filter_map(move |place| find_under(&root, place)));
    found.filter_map(|found| Elf::new(open_regular(found)?).ok())
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
