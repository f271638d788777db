//! Reads a running process's memory without changing it.

use std::{
    fmt,
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow};
use nix::NixPath;

use super::{contract::AddressSpace, resident};
use crate::{
    spans::Span,
    target::{
        maps::{Backing, Mapping, read_maps, read_smaps},
        refusal::{Access, refusal},
        stat::{runs, threads},
    },
};

/// The process exited, or ran another program, before its memory had been read.
#[derive(Debug)]
pub struct Gone(pub u32);

impl fmt::Display for Gone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ended, or its trace did, before it could be read", self.0)
    }
}

impl std::error::Error for Gone {}

pub struct Live {
    pub pid: u32,
    /// A thread that had the address space, which the main one gives up when it exits.
    tid: u32,
    /// Both files stay bound to that address space, whatever becomes of the PID.
    pagemap: File,
    memory: File,
}

impl Live {
    /// `held` is a thread that cannot exit meanwhile.
    pub fn open(pid: u32, held: Option<u32>) -> Result<Self> {
        let through = |tid| {
            let open =
                |name| File::open(format!("/proc/{tid}/{name}")).map_err(|e| explain(pid, e));
            let live = Self { pid, tid, pagemap: open("pagemap")?, memory: open("mem")? };
            live.check().map(|()| live)
        };
        let others = [pid].into_iter().chain(threads(pid)).filter(|&tid| runs(tid));
        let mut tries = held.into_iter().chain(others).map(through);
        let found = tries.find(|tried| !tried.as_ref().is_err_and(Error::is::<Gone>));
        found.unwrap_or_else(|| Err(Gone(pid).into()))
    }

    /// A procfs folder that shows the process's memory.
    pub fn folder(&self) -> PathBuf {
        let own = |tid: &u32| fs::exists(format!("/proc/{}/task/{tid}", self.pid)).unwrap_or(false);
        let first = Some(self.tid).filter(|tid| runs(*tid) && (*tid == self.pid || own(tid)));
        let tid = first.or_else(|| threads(self.pid).find(|&tid| runs(tid)));
        format!("/proc/{}", tid.unwrap_or(self.pid)).into()
    }

    /// Fails once the address space is gone, by exit or exec.
    pub fn check(&self) -> Result<()> {
        let gone = matches!(self.memory.read_at(&mut [0], 0), Ok(0));
        if gone { Err(Gone(self.pid).into()) } else { Ok(()) }
    }

    fn tidy(&self, listed: io::Result<Vec<Mapping>>) -> Result<Vec<Mapping>> {
        let mut mappings = listed.map_err(|error| explain(self.pid, error))?;
        // The file is read in pieces, between which mappings may merge.
        mappings.dedup_by(|next, kept| {
            next.range.start = next.range.start.max(kept.range.end);
            next.range.is_empty()
        });
        let files = self.folder().join("map_files");
        for mapping in &mut mappings {
            let link = || files.join(format!("{:x}-{:x}", mapping.range.start, mapping.range.end));
            mapping.readable &= mapping.backing != Backing::Kernel && !is_device(mapping, link);
        }
        self.check()?;
        Ok(mappings)
    }
}

impl AddressSpace for Live {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        self.tidy(read_maps(&self.folder()))
    }

    fn measured_mappings(&self) -> Result<Vec<Mapping>> {
        self.tidy(read_smaps(&self.folder()))
    }

    fn next_resident(&self, span: &Span) -> Result<(Vec<Span>, u64)> {
        resident::next_batch(&self.pagemap, span).map_err(|error| explain(self.pid, error))
    }

    fn swapped(&self, span: &Span) -> Result<Vec<Span>> {
        resident::swapped(&self.pagemap, span).map_err(|error| explain(self.pid, error))
    }

    /// `process_vm_readv` would be faster, but it pins pages. That gives the target its own copy of
    /// each that it shares since a fork, and it may fork at any moment.
    fn copy(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        let missing = [libc::EFAULT, libc::EIO, libc::EINVAL].map(Some);
        match self.memory.read_at(bytes, address) {
            Ok(0) if !bytes.is_empty() => Err(Gone(self.pid).into()),
            Err(error) if missing.contains(&error.raw_os_error()) => Ok(0),
            other => other.map_err(|error| explain(self.pid, error)),
        }
    }
}

/// `link` leads to the file behind the mapping.
fn is_device(mapping: &Mapping, link: impl Fn() -> PathBuf) -> bool {
    let starts = |prefix: &str| mapping.path.as_os_str().as_bytes().starts_with(prefix.as_bytes());
    ["io", "pf", "mm"].iter().any(|flag| mapping.has_flag(flag))
        || mapping.backing == Backing::File
            // Huge pages are ordinary memory, though their files are often under /dev.
            && !mapping.has_flag("ht")
            && (!starts("/")
                || starts("/dmabuf")
                || starts("/dev/") && !starts("/dev/shm/")
                || mapping.writable && is_special(&link()))
}

/// It goes by what the kernel remembers of the file, since a mount that hangs would never answer.
fn is_special(path: &Path) -> bool {
    // SAFETY: all zeros are a valid `statx`.
    let mut found: libc::statx = unsafe { std::mem::zeroed() };
    let (flags, mask) = (libc::AT_STATX_DONT_SYNC, libc::STATX_TYPE);
    // SAFETY: the path is a C string, and `found` is a place for the result.
    let _ = path.with_nix_path(|path| unsafe {
        // The oldest glibc that a release runs on has no function for it.
        libc::syscall(libc::SYS_statx, libc::AT_FDCWD, path.as_ptr(), flags, mask, &raw mut found)
    });
    matches!(u32::from(found.stx_mode) & libc::S_IFMT, libc::S_IFCHR | libc::S_IFBLK)
}

fn explain(pid: u32, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::UnexpectedEof => Gone(pid).into(),
        _ if error.raw_os_error() == Some(libc::ESRCH) => Gone(pid).into(),
        // The files of a process that is exiting become root's.
        ErrorKind::PermissionDenied if !threads(pid).any(runs) => Gone(pid).into(),
        ErrorKind::PermissionDenied => refusal(pid, Access::Memory),
        _ => anyhow!("cannot read the memory of process {pid}: {error}"),
    }
}
