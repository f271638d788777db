//! Reads another process's memory without changing it.

use std::{
    fmt,
    fs::{self, File},
    io::{self, BufReader, ErrorKind, IoSliceMut},
    os::unix::fs::{FileExt, FileTypeExt},
    path::PathBuf,
};

use anyhow::{Error, Result, anyhow};
use nix::{
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};

use super::resident;
use crate::{
    memory::smaps::{self, Backing, Mapping},
    scan::ranges::{PAGE, Span},
    target::threads,
};

/// Small enough to stay in the processor's cache between copying and sifting.
const BUFFER_BYTES: u64 = 256 << 10;

/// The process exited, or ran another program, before its memory had been read.
#[derive(Debug)]
pub struct Gone(pub u32);

impl fmt::Display for Gone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ended, or its trace did, before it could be scanned", self.0)
    }
}

impl std::error::Error for Gone {}

pub struct Target {
    pub pid: u32,
    /// A thread that still has the address space, which the main one gives up when it exits.
    tid: u32,
    /// Both files stay bound to that address space, whatever becomes of the PID.
    pagemap: File,
    memory: File,
}

impl Target {
    /// `held` is a thread that cannot exit meanwhile.
    pub fn open(pid: u32, held: Option<u32>) -> Result<Self> {
        let through = |tid| {
            let open =
                |name| File::open(format!("/proc/{tid}/{name}")).map_err(|e| explain(pid, e));
            let target = Self { pid, tid, pagemap: open("pagemap")?, memory: open("mem")? };
            target.check().map(|()| target)
        };
        let mut tries = held.into_iter().chain([pid]).chain(threads(pid)).map(through);
        let found = tries.find(|tried| !tried.as_ref().is_err_and(Error::is::<Gone>));
        found.unwrap_or_else(|| Err(Gone(pid).into()))
    }

    /// The process's procfs folder.
    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}", self.tid).into()
    }

    /// The link to the file behind a mapping.
    fn mapped_file(&self, mapping: &Mapping) -> PathBuf {
        self.folder().join(format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end))
    }

    /// The mappings by address. Those of devices and of the kernel are marked unreadable.
    pub fn mappings(&self) -> Result<Vec<Mapping>> {
        let listed = File::open(self.folder().join("smaps"))
            .and_then(|file| smaps::parse(BufReader::with_capacity(64 << 10, file)));
        let mut mappings = listed.map_err(|error| explain(self.pid, error))?;
        // The file is read in pieces, between which mappings may merge.
        mappings.dedup_by(|next, kept| {
            next.range.start = next.range.start.max(kept.range.end);
            next.range.is_empty()
        });
        for mapping in &mut mappings {
            mapping.readable &= mapping.backing != Backing::Kernel && !self.is_device(mapping);
        }
        self.check()?;
        Ok(mappings)
    }

    fn is_device(&self, mapping: &Mapping) -> bool {
        let special = |file: fs::Metadata| {
            file.file_type().is_char_device() || file.file_type().is_block_device()
        };
        let name = &mapping.name;
        ["io", "pf", "mm"].iter().any(|flag| mapping.has_flag(flag))
            || mapping.backing == Backing::File
                // Huge pages are ordinary memory, though their files are often under /dev.
                && !mapping.has_flag("ht")
                && (!name.starts_with('/')
                    || name.starts_with("/dmabuf")
                    || name.starts_with("/dev/") && !name.starts_with("/dev/shm/")
                    || mapping.writable
                        && fs::metadata(self.mapped_file(mapping)).is_ok_and(special))
    }

    /// Fails once the address space is gone.
    pub fn check(&self) -> Result<()> {
        let exists = self.pagemap.read_exact_at(&mut [0; 8], 0).is_ok();
        if exists { Ok(()) } else { Err(Gone(self.pid).into()) }
    }

    /// Gives `visit` the resident pages of `span`, which is part of `mapping`, in order.
    pub fn read(
        &self,
        mapping: &Mapping,
        mut span: Span,
        mut visit: impl FnMut(u64, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0u64; (BUFFER_BYTES.min(span.end - span.start) / 8) as usize];
        while !span.is_empty() {
            let batch = resident::next_batch(&self.pagemap, &span);
            let (runs, looked_to) = batch.map_err(|error| explain(self.pid, error))?;
            for mut run in runs {
                while !run.is_empty() {
                    let wanted = BUFFER_BYTES.min(run.end - run.start) as usize / 8;
                    let got = self.copy(run.start, &mut buffer[..wanted], mapping.shared > 0)?;
                    visit(run.start, &buffer[..got / 8])?;
                    // Nothing comes back from a page that has just been unmapped.
                    run.start += PAGE.max(got as u64);
                }
            }
            span.start = looked_to;
        }
        Ok(())
    }

    /// `process_vm_readv` pins pages, which gives the target its own copy of any that it shares
    /// since a fork. The `mem` file is slower, and leaves them shared.
    fn copy(&self, address: u64, words: &mut [u64], shared: bool) -> Result<usize> {
        // SAFETY: any bytes are a valid `u64`, and bytes need no alignment.
        let (_, bytes, _) = unsafe { words.align_to_mut::<u8>() };
        let copied = if shared {
            self.memory.read_at(bytes, address)
        } else {
            let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
            let tid = Pid::from_raw(self.tid as i32);
            process_vm_readv(tid, &mut [IoSliceMut::new(bytes)], &remote).map_err(io::Error::from)
        };
        match copied {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::EIO)) => Ok(0),
            other => other.map_err(|error| explain(self.pid, error)),
        }
    }
}

fn explain(pid: u32, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::UnexpectedEof => Gone(pid).into(),
        _ if error.raw_os_error() == Some(libc::ESRCH) => Gone(pid).into(),
        ErrorKind::PermissionDenied => anyhow!(
            "cannot read the memory of process {pid}: {error}\n\
             Run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."
        ),
        _ => anyhow!("cannot read the memory of process {pid}: {error}"),
    }
}
