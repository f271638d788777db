//! Reads the headers of a core file, and says what is wrong with one that won't do.

use anyhow::{Context, Result, bail, ensure};
use object::{
    LittleEndian as LE, ReadRef,
    elf::{self, FileHeader64},
    read::elf::{FileHeader, ProgramHeader},
};

use super::notes::Notes;
use crate::{
    arch::{self, Isa, PAGE},
    spans::{self, Span},
    units,
};

const MOST_SEGMENTS: usize = 1 << 20;
/// A thread takes up to 12 KiB of them.
const MOST_NOTE_BYTES: u64 = 256 << 20;
/// Only the kernel has anything above this.
const USER_END: u64 = 1 << 56;

const DAMAGED: &str = "it is damaged\nCopy it again, or take another with `gcore PID`.";
/// How the files start that cores are packed in, and what unpacks each.
const PACKED: [(&[u8], &str); 6] = [
    (b"\x28\xb5\x2f\xfd", "zstd -d"),
    (b"\x04\x22\x4d\x18", "lz4 -d"),
    (b"\xfd7zXZ", "xz -d"),
    (b"\x1f\x8b", "gzip -d"),
    (b"BZh", "bzip2 -d"),
    (b"ProblemType:", "apport-unpack"),
];

/// A mapping, of which the file holds the first `stored` bytes at `offset`.
#[derive(Clone, Debug)]
pub struct Segment {
    pub span: Span,
    pub offset: u64,
    pub stored: u64,
    pub flags: u32,
}

pub struct Headers {
    /// By address, disjoint, and of whole pages. No two share a byte of the file.
    pub segments: Vec<Segment>,
    pub notes: Notes,
    pub isa: &'static Isa,
}

impl Headers {
    pub fn parse<'a>(file: impl ReadRef<'a>) -> Result<Self> {
        let length = file.len().unwrap_or(0);
        let (header, isa) = identify(file, length)?;
        let count = header.phnum(LE, file).unwrap_or(usize::MAX);
        let table = (count <= MOST_SEGMENTS).then(|| header.program_headers(LE, file).ok());
        let table = table.flatten().with_context(|| cut_off("its headers are cut off"))?;
        let ends = table.iter().map(|it| it.file_range(LE)).filter(|(_, stored)| *stored > 0);
        let needed = ends.map(|(offset, stored)| offset.saturating_add(stored)).max().unwrap_or(0);
        if needed > length {
            let [has, needs] = [length, needed].map(|bytes| units::bytes(bytes as f64));
            bail!(cut_off(&format!("it is cut off at {has} of {needs}")));
        }
        let (mut segments, mut notes, mut room) = (Vec::new(), Notes::default(), MOST_NOTE_BYTES);
        for entry in table {
            let ((offset, stored), start) = (entry.file_range(LE), entry.p_vaddr(LE));
            let span = start..start.saturating_add(entry.p_memsz(LE));
            match entry.p_type(LE) {
                elf::PT_LOAD if span.end <= USER_END && !span.is_empty() => {
                    segments.push(Segment { span, offset, stored, flags: entry.p_flags(LE) });
                }
                elf::PT_NOTE => {
                    room = room.checked_sub(stored).context(DAMAGED)?;
                    let mut each = entry.notes(LE, file).ok().flatten().context(DAMAGED)?;
                    while let Some(note) = each.next().ok().context(DAMAGED)? {
                        if [elf::ELF_NOTE_CORE, elf::ELF_NOTE_LINUX].contains(&note.name()) {
                            notes.add(isa, note.n_type(LE), note.desc()).context(DAMAGED)?;
                        }
                    }
                }
                _ => {}
            }
        }
        ensure!(
            notes.is_of_a_process(),
            "it is no core of a Linux process\nFor the dump of a kernel, use crash or drgn."
        );
        let headers = Self { segments: sorted(segments).context(DAMAGED)?, notes, isa };
        ensure!(
            headers.has_a_stack(),
            "it was filtered, and has none of the process's private memory\n\
             Run `echo 0x33 > /proc/PID/coredump_filter`, and take another."
        );
        Ok(headers)
    }

    pub fn segment(&self, address: u64) -> Option<&Segment> {
        spans::find(&self.segments, address, |segment| &segment.span)
    }

    /// The first thread's is there if any private memory is, even after that thread has ended.
    fn has_a_stack(&self) -> bool {
        let stack = self.notes.first_stack.and_then(|address| self.segment(address));
        stack.is_some_and(|segment| segment.stored > 0)
    }
}

fn identify<'a>(
    file: impl ReadRef<'a>,
    length: u64,
) -> Result<(&'a FileHeader64<LE>, &'static Isa)> {
    ensure!(length > 0, cut_off("it is empty"));
    let start = file.read_bytes_at(0, length.min(64)).unwrap_or_default();
    if let Some((_, tool)) = PACKED.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!(
            "it is compressed\nUnpack it with `{tool}`. For one that systemd keeps, run \
             `coredumpctl dump PID -o FILE`."
        );
    }
    let none =
        |what| format!("it is {what}\nTake one with `gcore PID`, or run `memleak heap PID`.");
    ensure!(start.starts_with(&elf::ELFMAG), none("not a core file"));
    ensure!(start.len() == 64, cut_off("its headers are cut off"));
    let known =
        |it: &'a FileHeader64<LE>| Some((it, arch::of_elf(it.e_machine(it.endian().ok()?))?));
    let (header, isa) =
        FileHeader64::<LE>::parse(file).ok().and_then(known).with_context(|| {
            format!(
                "it is not from a 64-bit {} process\nmemleak reads no other; a debugger can.",
                arch::names()
            )
        })?;
    ensure!(header.e_type(LE) == elf::ET_CORE, none("a program or a library, not a core file"));
    Ok((header, isa))
}

fn cut_off(what: &str) -> String {
    format!(
        "{what}\nIf it was copied, copy it again. Otherwise free some disk, raise `ulimit -c` (or \
         systemd-coredump's ProcessSizeMax and ExternalSizeMax), and take another."
    )
}

/// Bytes that served many segments would let a small file stand for a vast process.
fn sorted(mut segments: Vec<Segment>) -> Option<Vec<Segment>> {
    let mut stored: Vec<_> = segments.iter().filter(|segment| segment.stored > 0).collect();
    stored.sort_by_key(|segment| segment.offset);
    let apart = stored.windows(2).all(|pair| pair[0].offset + pair[0].stored <= pair[1].offset);
    segments.sort_by_key(|segment| segment.span.start);
    let whole = |it: &Segment| {
        [it.span.start, it.span.end, it.stored].iter().all(|bytes| bytes.is_multiple_of(PAGE))
            && it.stored <= it.span.end - it.span.start
    };
    let disjoint = segments.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start);
    (apart && disjoint && segments.iter().all(whole)).then_some(segments)
}
