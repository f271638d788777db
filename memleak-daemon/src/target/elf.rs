//! An ELF file of the target's. Nothing in it is trusted.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    ops::Range,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use memmap2::{Mmap, UncheckedAdvice};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    elf::{FileHeader64, PF_W, PF_X, PT_GNU_EH_FRAME, PT_LOAD, STT_FUNC},
    read::elf::{ElfFile64, FileHeader, ProgramHeader},
};

use super::{
    frame_index::FrameIndex,
    packed::{self, Section},
    truncation,
};
use crate::arch::{self, Code, Isa};

const MAX_SEGMENTS: usize = 256;
const MAX_IMPORTS: usize = 1 << 16;
const MAX_EXPORTS: usize = 1 << 18;
const MAX_NAME_BYTES: usize = 1 << 30;
/// The C library's functions that return their first argument.
const COPIERS: [&str; 5] = ["memcpy", "memmove", "memset", "strcpy", "strncpy"];

struct Segment {
    address: u64,
    file: Range<u64>,
    executable: bool,
    /// Its length in memory, if it is writable.
    data: Option<u64>,
}

/// Slots of the global offset table.
#[derive(Default)]
struct Imports {
    /// Those that the loader fills with the file's own functions, and their addresses.
    own: BTreeMap<u64, u64>,
    /// Those of [`COPIERS`].
    copiers: BTreeSet<u64>,
}

pub struct Elf {
    file: File,
    device: u64,
    isa: &'static Isa,
    data: Arc<Mmap>,
    segments: Vec<Segment>,
    build_id: Option<String>,
    imports: OnceLock<Imports>,
    unpacks_safely: OnceLock<bool>,
    pub(super) frames: FrameIndex,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "not a regular file");
        Self::new(File::open(path)?)
    }

    pub fn new(file: File) -> Result<Self> {
        truncation::survive();
        // SAFETY: the bytes are parsed as untrusted, and `truncation` covers a file that shrinks.
        let data = unsafe { Mmap::map(&file) }?;
        let header = FileHeader64::<LE>::parse(&*data).context("not a 64-bit ELF file")?;
        let isa = arch::of_elf(header.e_machine(LE));
        let isa = isa.with_context(|| format!("not {} code", arch::names()))?;
        let (mut segments, mut frame_table) = (Vec::new(), None);
        for segment in header.program_headers(LE, &*data)?.iter().take(MAX_SEGMENTS) {
            let (address, start) = (segment.p_vaddr(LE), segment.p_offset(LE));
            let file = start..start.saturating_add(segment.p_filesz(LE)).min(data.len() as u64);
            match segment.p_type(LE) {
                PT_LOAD if address < 1 << 56 => {
                    segments.push(Segment {
                        address,
                        file,
                        executable: segment.p_flags(LE) & PF_X != 0,
                        data: (segment.p_flags(LE) & PF_W != 0).then(|| segment.p_memsz(LE)),
                    });
                }
                PT_GNU_EH_FRAME => frame_table = Some(address),
                _ => {}
            }
        }
        let mut elf = Self {
            device: file.metadata()?.dev(),
            isa,
            file,
            data: Arc::new(data),
            segments,
            build_id: None,
            imports: OnceLock::new(),
            unpacks_safely: Default::default(),
            frames: FrameIndex::default(),
        };
        let parsed = elf.parsed();
        let build_id = parsed.as_ref().and_then(|file| file.build_id().ok()?);
        let build_id = build_id.map(hex);
        let section = parsed.as_ref().and_then(|file| file.section_by_name(".eh_frame"));
        let section = section.map(|section| (section.address(), section.size()));
        elf.frames = FrameIndex::new(frame_table, section);
        elf.build_id = build_id;
        Ok(elf)
    }

    /// `None` if the section headers are damaged, which leaves the code usable.
    pub fn parsed(&self) -> Option<ElfFile64<'_, LE>> {
        ElfFile64::parse(self.bytes()).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Reaches this very file even after it is deleted or replaced, from any mount namespace.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// The file system that it lies on.
    pub fn device(&self) -> u64 {
        self.device
    }

    pub fn build_id(&self) -> Option<&str> {
        self.build_id.as_deref()
    }

    /// Whether an address is in the few instructions that the file starts running with.
    pub fn is_near_entry(&self, address: u64) -> bool {
        let entry = FileHeader64::<LE>::parse(self.bytes()).map_or(0, |header| header.e_entry(LE));
        entry != 0 && address.wrapping_sub(entry) < 128
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.parsed().is_some_and(|file| file.section_by_name(name).is_some())
    }

    pub fn is_go(&self) -> bool {
        self.has_section(".go.buildinfo")
    }

    pub fn has_dwarf(&self) -> bool {
        self.has_section(".debug_info") || self.has_section(".zdebug_info")
    }

    /// Whether a reader that trusts compressed sections may read its symbols.
    pub fn unpacks_safely(&self) -> bool {
        *self
            .unpacks_safely
            .get_or_init(|| self.parsed().is_some_and(|file| packed::unpacks_safely(&file)))
    }

    /// Empty if there is none. `None` if it is damaged, or unpacks to more than `room`, which shrinks.
    pub fn section(&self, name: &str, room: &mut u64) -> Option<Section> {
        packed::section(&self.parsed()?, &self.data, name, room)
    }

    /// Calls `visit` with the name and address of each function that the file defines.
    pub fn for_each_function(&self, mut visit: impl FnMut(&[u8], u64)) {
        let Some(file) = self.parsed() else { return };
        // Symbols can share one long name, so the file's size doesn't bound this.
        let mut room = MAX_NAME_BYTES;
        for symbol in file.dynamic_symbols().chain(file.symbols()) {
            if symbol.elf_symbol().st_type() == STT_FUNC
                && symbol.is_definition()
                && let Ok(name) = symbol.name_bytes()
            {
                let Some(left) = room.checked_sub(name.len() + 1) else { break };
                room = left;
                visit(name, symbol.address());
            }
        }
        // A large symbol table would otherwise stay in the resident set.
        self.release(self.bytes());
    }

    /// Takes some of its bytes out of memleak's resident memory. Any others are left alone.
    pub fn release(&self, bytes: &[u8]) {
        if let Some(start) = bytes.first().and_then(|first| self.data.element_offset(first)) {
            // SAFETY: the mapping is read-only, so its pages come back from the file.
            let _ = unsafe {
                self.data.unchecked_advise_range(UncheckedAdvice::DontNeed, start, bytes.len())
            };
        }
    }

    /// The addresses of those of these symbols that the file exports.
    pub fn exports<const N: usize>(&self, names: [&str; N]) -> [Option<u64>; N] {
        let mut found = [None; N];
        let Some(file) = self.parsed() else { return found };
        for symbol in file.dynamic_symbols().filter(ObjectSymbol::is_definition).take(MAX_EXPORTS) {
            let name = symbol.name_bytes().unwrap_or_default();
            if let Some(place) = names.iter().position(|it| it.as_bytes() == name) {
                found[place] = Some(symbol.address());
            }
        }
        found
    }

    /// The bounds of each function in the first `most` bytes of code.
    pub fn functions(&self, most: u64) -> impl Iterator<Item = Range<u64>> {
        self.code().take(2).flat_map(move |(mut next, bytes)| {
            let end = next + most.min(bytes.len() as u64);
            std::iter::from_fn(move || {
                let found = (next..end).find_map(|address| self.function_at(address))?;
                next = found.end.max(next + 1);
                Some(found)
            })
        })
    }

    fn imports(&self) -> &Imports {
        let read = || {
            let (file, mut imports) = (self.parsed()?, Imports::default());
            let symbols = file.dynamic_symbol_table()?;
            let named = file.dynamic_relocations()?.filter_map(|(slot, relocation)| {
                let RelocationTarget::Symbol(index) = relocation.target() else { return None };
                Some((slot, symbols.symbol_by_index(index).ok()?))
            });
            for (slot, symbol) in
                named.filter(|(_, it)| it.elf_symbol().st_type() == STT_FUNC).take(MAX_IMPORTS)
            {
                if symbol.is_definition() {
                    imports.own.insert(slot, symbol.address());
                } else if symbol.name().is_ok_and(|name| COPIERS.contains(&name)) {
                    imports.copiers.insert(slot);
                }
            }
            Some(imports)
        };
        self.imports.get_or_init(|| read().unwrap_or_default())
    }

    /// The address that the file gives to the code at a file offset.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.file.contains(&offset))?;
        Some(segment.address + (offset - segment.file.start))
    }

    /// The address and the bytes of each executable segment.
    pub fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let segments = self.segments.iter().filter(|segment| segment.executable);
        segments.filter_map(|segment| Some((segment.address, self.bytes_at(segment.address)?)))
    }

    /// The addresses of each writable segment, with its `.bss`.
    pub fn data(&self) -> impl Iterator<Item = Range<u64>> {
        self.segments.iter().filter_map(|it| Some(it.address..it.address.saturating_add(it.data?)))
    }

    /// What a process may have added to the file's addresses, if it mapped `offset` at `start`.
    /// Segments can share a page of the file, so there may be several answers.
    pub(super) fn biases(&self, start: u64, offset: u64) -> impl Iterator<Item = u64> {
        let page = arch::page_size();
        let holds =
            move |it: &&Segment| (it.file.start / page * page..it.file.end).contains(&offset);
        self.segments.iter().filter(holds).map(move |it| {
            start.wrapping_sub(it.address.wrapping_sub(it.file.start).wrapping_add(offset))
        })
    }

    fn locate(&self, address: u64) -> Option<(&Segment, u64)> {
        self.segments.iter().find_map(|segment| {
            let offset = segment.file.start.checked_add(address.checked_sub(segment.address)?)?;
            segment.file.contains(&offset).then_some((segment, offset))
        })
    }

    /// The file offset of executable code.
    pub fn code_offset(&self, address: u64) -> Option<u64> {
        self.locate(address).filter(|(segment, _)| segment.executable).map(|(_, offset)| offset)
    }

    /// The bytes from an address to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let (segment, offset) = self.locate(address)?;
        self.data.get(offset as usize..segment.file.end as usize)
    }

    /// The C string at an address, cut to `most` bytes.
    pub fn text_at(&self, address: u64, most: usize) -> Option<Cow<'_, str>> {
        let bytes = self.bytes_at(address)?;
        let text = bytes[..bytes.len().min(most)].split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text))
    }
}

/// A build id as text.
pub(super) fn hex(id: &[u8]) -> String {
    id.iter().take(64).map(|byte| format!("{byte:02x}")).collect()
}

impl Code for Elf {
    fn isa(&self) -> &'static Isa {
        self.isa
    }

    fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.code_offset(address).and_then(|_| self.bytes_at(address))
    }

    fn bounds(&self, address: u64) -> Option<Range<u64>> {
        self.function_at(address)
    }

    fn import(&self, slot: u64) -> Option<u64> {
        self.imports().own.get(&slot).copied()
    }

    fn returns_argument(&self, slot: u64) -> bool {
        self.imports().copiers.contains(&slot)
    }
}
