//! What a core file notes of its process: its name, its threads and the files that it mapped.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use object::elf::{NT_ARM_TLS, NT_AUXV, NT_FILE, NT_PRPSINFO, NT_PRSTATUS};

use crate::{
    arch::{Isa, PAGE, Stopped},
    target::maps::{Mapping, backing},
};

/// Where a thread's id and its registers are in its status, and the process's id and name in its.
const THREAD_ID: usize = 32;
const REGISTERS: usize = 112;
const PROCESS_ID: usize = 24;
const NAME: std::ops::Range<usize> = 40..56;
const MOST_REGISTERS: usize = 64;
const MOST_THREADS: usize = 1 << 16;
const MOST_FILES: u64 = 1 << 20;

#[derive(Default)]
pub struct Notes {
    pub pid: u32,
    pub comm: String,
    pub threads: Vec<(u32, Stopped)>,
    /// By address, and disjoint. The note does not give their rights.
    pub files: Vec<Mapping>,
    /// An address in each of these.
    pub program: Option<u64>,
    pub first_stack: Option<u64>,
    pub vdso: Option<u64>,
}

impl Notes {
    /// `None` if the note is damaged.
    pub fn add(&mut self, isa: &Isa, kind: u32, bytes: &[u8]) -> Option<()> {
        let id = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        match kind {
            NT_PRSTATUS if self.threads.len() < MOST_THREADS => {
                let words = bytes.get(REGISTERS..)?.as_chunks().0.iter().take(MOST_REGISTERS);
                let words = Vec::from_iter(words.copied().map(u64::from_le_bytes));
                self.threads.push((id(THREAD_ID)?, (isa.stopped)(&words)?));
            }
            // It follows its thread's status.
            NT_ARM_TLS => {
                self.threads.last_mut()?.1.thread_pointer =
                    u64::from_le_bytes(*bytes.first_chunk()?);
            }
            NT_PRSTATUS => return None,
            NT_PRPSINFO => {
                let name = bytes.get(NAME)?.split(|&byte| byte == 0).next()?;
                (self.pid, self.comm) = (id(PROCESS_ID)?, String::from_utf8_lossy(name).into());
            }
            NT_AUXV => {
                let entries = bytes.as_chunks::<8>().0.as_chunks::<2>().0;
                let value = |key: u64| {
                    let entry = entries.iter().find(|entry| entry[0] == key.to_le_bytes());
                    entry.map(|entry| u64::from_le_bytes(entry[1]))
                };
                [self.program, self.first_stack, self.vdso] =
                    [libc::AT_ENTRY, libc::AT_RANDOM, libc::AT_SYSINFO_EHDR].map(value);
            }
            NT_FILE => self.files = files(bytes)?,
            _ => {}
        }
        Some(())
    }

    pub fn is_of_a_process(&self) -> bool {
        !self.threads.is_empty() && self.first_stack.is_some()
    }
}

/// A count and the unit of offsets; a start, an end and an offset for each; then their paths.
fn files(bytes: &[u8]) -> Option<Vec<Mapping>> {
    let word = |nth: usize| bytes.as_chunks().0.get(nth).map(|word| u64::from_le_bytes(*word));
    let (count, unit) = (word(0).filter(|count| *count <= MOST_FILES)? as usize, word(1)?);
    let mut names = bytes.get(16 + count * 24..)?.split(|&byte| byte == 0);
    let mut files: Vec<Mapping> = Vec::new();
    for at in (2..).step_by(3).take(count) {
        let (range, name) = (word(at)?..word(at + 1)?, names.next()?);
        let sound = !range.is_empty()
            && (range.start | range.end).is_multiple_of(PAGE)
            && range.end <= 1 << 56
            && files.last().is_none_or(|last| last.range.end <= range.start);
        files.push(sound.then_some(Mapping {
            range,
            backing: backing(name, false),
            path: OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into(),
            offset: word(at + 2)?.checked_mul(unit)?,
            // The note has none, and zero would mean that there is no file.
            inode: 1,
            ..Mapping::default()
        })?);
    }
    Some(files)
}
