//! The address space in a core file.

use std::{
    fs::File,
    io::ErrorKind,
    os::unix::fs::FileExt,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::{Whence, lseek};
use object::{ReadCache, elf};

use super::{
    files::{self, Files},
    headers::{Headers, Segment},
};
use crate::{
    arch::{Isa, PAGE, Stopped},
    spans::{self, Span},
    target::{
        maps::{Backing, Mapping},
        space::AddressSpace,
    },
};

/// How much is searched at a time for pages with anything in them.
const BATCH: u64 = 256 << 10;

pub struct Dump {
    file: File,
    headers: Headers,
    mappings: Vec<Mapping>,
}

impl Dump {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let about = path.metadata().map_err(explain)?;
            ensure!(about.is_file(), "it is not a regular file\nSave the core to one first.");
            Self::new(File::open(path).map_err(explain)?)
        };
        open().map_err(|error| anyhow!("cannot read the core file {}: {error}", path.display()))
    }

    pub(super) fn new(file: File) -> Result<Self> {
        let headers = Headers::parse(&ReadCache::new(&file))?;
        let mut dump = Self { file, headers, mappings: Vec::new() };
        dump.mappings = dump.list_mappings()?;
        Ok(dump)
    }

    pub fn pid(&self) -> u32 {
        self.headers.notes.pid
    }

    pub fn comm(&self) -> &str {
        &self.headers.notes.comm
    }

    pub fn executable(&self) -> Option<String> {
        let program = spans::find(&self.mappings, self.headers.notes.program?, |it| &it.range)?;
        program.is_file().then(|| program.path.to_string_lossy().into_owned())
    }

    /// Each thread's id and registers.
    pub fn threads(&self) -> &[(u32, Stopped)] {
        &self.headers.notes.threads
    }

    /// The core does not say when it was made, but its file may.
    pub fn written_at(&self) -> SystemTime {
        self.file.metadata().and_then(|about| about.modified()).unwrap_or(UNIX_EPOCH)
    }

    /// The programs and libraries that it had loaded, as far as they are still under `root`.
    pub fn files(&self, root: &Path) -> Result<Files> {
        let root = File::open(root).ok().filter(|_| root.is_dir()).with_context(|| {
            format!("cannot open the folder {}\nName one that you can read.", root.display())
        })?;
        Ok(files::open(self, &self.mappings, &self.executable().unwrap_or_default(), &root))
    }

    fn list_mappings(&self) -> Result<Vec<Mapping>> {
        let notes = &self.headers.notes;
        let mut mappings = Vec::new();
        for Segment { span, stored, flags, .. } in &self.headers.segments {
            let holds = |address: Option<u64>| address.is_some_and(|it| span.contains(&it));
            let file = spans::find(&notes.files, span.start, |file| &file.range);
            let file = file.filter(|file| file.range.start == span.start);
            let mut mapping = Mapping {
                range: span.clone(),
                // What was left out holds nothing, however vast it is.
                readable: flags & elf::PF_R != 0 && *stored > 0,
                writable: flags & elf::PF_W != 0,
                executable: flags & elf::PF_X != 0,
                resident: *stored,
                ..file.cloned().unwrap_or_default()
            };
            if holds(notes.first_stack) {
                (mapping.backing, mapping.path) = (Backing::Stack, "[stack]".into());
            } else if holds(notes.vdso) {
                (mapping.backing, mapping.readable) = (Backing::Kernel, false);
            } else if self.is_guard(&mapping)? {
                (mapping.readable, mapping.resident) = (false, 0);
            }
            mappings.push(mapping);
        }
        // `gcore` leaves out what it could read from the files, which is mostly code.
        let dumped: Vec<_> = mappings.iter().map(|mapping| mapping.range.clone()).collect();
        let omitted = |file: &&Mapping| spans::clip(&dumped, file.range.clone()).next().is_none();
        let code = |file: &Mapping| Mapping { executable: true, ..file.clone() };
        mappings.extend(notes.files.iter().filter(omitted).map(code));
        mappings.sort_by_key(|mapping| mapping.range.start);
        Ok(mappings)
    }

    /// `gcore` calls every mapping readable, and gives one with no access as zeros.
    fn is_guard(&self, mapping: &Mapping) -> Result<bool> {
        let likely =
            Mapping { readable: false, ..mapping.clone() }.is_guard() && !mapping.is_file();
        Ok(likely && self.next_resident(&mapping.range)?.0.is_empty())
    }

    /// Where in the file an address is, and how many bytes of its segment follow there.
    fn place(&self, address: u64) -> Option<(u64, u64)> {
        let segment = self.headers.segment(address)?;
        let passed = address - segment.span.start;
        (passed < segment.stored).then(|| (segment.offset + passed, segment.stored - passed))
    }
}

impl AddressSpace for Dump {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        Ok(self.mappings.clone())
    }

    /// A core has zeros for the pages that were not resident, so any page of zeros counts as one.
    fn next_resident(&self, span: &Span) -> Result<(Vec<Span>, u64)> {
        let segments = &self.headers.segments;
        let Some((offset, left)) = self.place(span.start) else {
            let next = segments.get(segments.partition_point(|it| it.span.start <= span.start));
            return Ok((Vec::new(), next.map_or(span.end, |it| it.span.start.min(span.end))));
        };
        let length = left.min(span.end - span.start);
        // The kernel leaves holes in the file for them.
        let hole = match lseek(&self.file, offset as i64, Whence::SeekData) {
            Ok(data) => (data as u64).saturating_sub(offset) / PAGE * PAGE,
            Err(nix::Error::ENXIO) => length,
            Err(_) => 0,
        };
        if hole > 0 {
            return Ok((Vec::new(), span.start + hole.min(length)));
        }
        let mut bytes = vec![0; length.min(BATCH) as usize];
        self.copy(span.start, &mut bytes)?;
        let pages = (span.start..).step_by(PAGE as usize).zip(bytes.chunks(PAGE as usize));
        let used = pages.filter(|(_, page)| **page != [0; PAGE as usize]);
        Ok((spans::merge(used.map(|(at, _)| at..at + PAGE)), span.start + bytes.len() as u64))
    }

    fn copy(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while let Some((offset, left)) = self.place(address + done as u64)
            && done < bytes.len()
        {
            let length = left.min((bytes.len() - done) as u64) as usize;
            self.file.read_exact_at(&mut bytes[done..done + length], offset).map_err(|error| {
                anyhow!("cannot read the core file: {error}\nLet it be written or copied first.")
            })?;
            done += length;
        }
        Ok(done)
    }

    fn isa(&self) -> &'static Isa {
        self.headers.isa
    }

    fn is_dump(&self) -> bool {
        true
    }
}

fn explain(error: std::io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::PermissionDenied => anyhow!("{error}\nRun as its owner, or read a copy."),
        _ => anyhow!("{error}\nName a file that `gcore PID` or a crash has written."),
    }
}
