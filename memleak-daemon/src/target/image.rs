//! Where the target's ELF files keep their variables, and what those are called.

use std::{path::Path, sync::Arc};

use object::{
    LittleEndian as LE, Object, ObjectSymbol,
    elf::{self, FileHeader64},
    read::elf::{FileHeader, ProgramHeader},
};
use rustc_hash::FxHashMap;

use super::{
    elf::Elf,
    maps::{Mapping, read_maps},
    module::Module,
    process::executable,
    survey::MAX_MODULES,
};
use crate::{arch::Code, spans::Span};

/// Symbols read from one file. The variables of any further ones are named by their offsets.
const MOST_SYMBOLS: usize = 4 << 20;
/// The same for the memory that all files' symbols take.
const MOST_SYMBOL_BYTES: usize = 256 << 20;
/// Longer names are cut.
const MOST_NAME_BYTES: usize = 1024;

const SIZE_QUERIES: [&str; 5] =
    ["usable_size", "good_size", "nallocx", "sallocx", "tc_malloc_size"];

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub span: Span,
    /// Not demangled.
    pub name: String,
}

#[derive(Default)]
pub struct Image {
    /// The file's name, without its folder.
    pub name: String,
    pub is_program: bool,
    /// What the loader added to the file's addresses.
    pub bias: u64,
    pub span: Span,
    /// The writable segments.
    pub data: Vec<Span>,
    /// Sorted and disjoint.
    pub variables: Vec<Symbol>,
    /// The size of its block of thread-local storage, and the variables by offset in that.
    pub tls_size: u64,
    pub tls_variables: Vec<Symbol>,
    /// If a program's block lies above the thread pointer and not just below, how far.
    pub tls_above: Option<u64>,
    /// The code of C's `exit`, if it is defined here.
    pub exit: Option<Span>,
    /// Whether it asks how large its blocks really are, and so may use more than it requested.
    pub asks_sizes: bool,
    /// Whether it imports allocator functions that aren't traced.
    pub allocates_unseen: bool,
    /// Whether it is a program that makes coroutines, whose stacks may be local arrays.
    pub makes_contexts: bool,
    pub file: Option<Arc<Module>>,
    /// A debug file from elsewhere than beside it, and that one's supplement.
    pub fetched: Option<(Elf, Option<Elf>)>,
}

impl Image {
    /// The modules by address. One that cannot be read is left out, and so counts as untraced.
    /// `folder` is the process's in procfs. This waits for a mount that hangs.
    pub fn all(folder: &Path) -> Vec<Self> {
        let program = executable(folder).unwrap_or_default();
        let code = read_maps(folder).unwrap_or_default().into_iter();
        let code = code.filter(|code| code.executable && code.is_file());
        Self::of(code.filter_map(|code| Some((Module::open(folder, &code).ok()?, code))), &program)
    }

    /// `code` is mappings of code by address, each with its file. `program` is a path.
    pub fn of(code: impl Iterator<Item = (Arc<Module>, Mapping)>, program: &str) -> Vec<Self> {
        let (mut modules, mut room) = (Vec::<Self>::new(), MOST_SYMBOL_BYTES);
        let (code, mut first) = (Vec::from_iter(code), FxHashMap::default());
        for (file, code) in &code {
            first
                .entry(Arc::as_ptr(file))
                .and_modify(|it| *it = code.offset.min(*it))
                .or_insert(code.offset);
        }
        for (file, code) in code {
            // V8 maps a later part of its code a second time, far from the rest.
            if first[&Arc::as_ptr(&file)] == code.offset
                && modules.last().is_none_or(|last| last.span.end <= code.range.start)
            {
                let is_program = code.path.to_string_lossy() == program;
                modules.extend(Self::load(file, &code, is_program, &mut room));
            }
            if modules.len() == MAX_MODULES {
                break;
            }
        }
        modules
    }

    fn load(file: Arc<Module>, code: &Mapping, is_program: bool, room: &mut usize) -> Option<Self> {
        let bytes = file.elf.bytes();
        let segments = FileHeader64::<LE>::parse(bytes).ok()?.program_headers(LE, bytes).ok()?;
        let loads = || segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        // Some linkers let several segments share a page of the file.
        let text = loads().find(|segment| {
            let end = segment.p_offset(LE).saturating_add(segment.p_filesz(LE));
            segment.p_flags(LE) & elf::PF_X != 0 && code.offset < end
        })?;
        let in_file = text.p_vaddr(LE).wrapping_sub(text.p_offset(LE)).wrapping_add(code.offset);
        let bias = code.range.start.wrapping_sub(in_file);
        let (name, span) = (file.name.to_string(), code.range.clone());
        let mut module = Self { name, is_program, bias, span, ..Self::default() };
        for segment in loads() {
            let start = segment.p_vaddr(LE).wrapping_add(bias);
            let end = start.checked_add(segment.p_memsz(LE)).filter(|end| *end < 1 << 57)?;
            module.span = module.span.start.min(start)..module.span.end.max(end);
            module.data.extend((segment.p_flags(LE) & elf::PF_W != 0).then_some(start..end));
        }
        if let Some(tls) = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_TLS) {
            let size = tls.p_memsz(LE).checked_next_multiple_of(tls.p_align(LE).max(1));
            module.tls_size = size.filter(|size| *size < 1 << 32)?;
            module.tls_above = file.elf.isa().tls_above.map(|gap| gap.max(tls.p_align(LE)));
        }
        [&file.elf].into_iter().chain(&file.debug).for_each(|elf| module.add_symbols(elf, room));
        module.sort_symbols();
        Some(Self { file: Some(file), ..module })
    }

    pub(super) fn adopt(&mut self, files: (Elf, Option<Elf>)) {
        self.add_symbols(&files.0, &mut { MOST_SYMBOL_BYTES });
        self.sort_symbols();
        self.fetched = Some(files);
    }

    /// Where a program's own thread-local variables begin, in a thread with this pointer.
    pub fn tls_base(&self, pointer: u64) -> Option<u64> {
        self.tls_above.map_or(pointer.checked_sub(self.tls_size), |gap| pointer.checked_add(gap))
    }

    /// Its own file, and its debug files.
    pub fn elves(&self) -> impl Iterator<Item = &Elf> {
        let own = self.file.iter().flat_map(|file| [&file.elf].into_iter().chain(&file.debug));
        own.chain(self.fetched.iter().map(|files| &files.0))
    }

    /// The file that has its DWARF, and that one's supplement.
    pub fn dwarf(&self) -> Option<(&Elf, Option<&Elf>)> {
        let own = self.file.as_ref()?;
        let supplement = self.fetched.as_ref().map_or(&own.supplement, |files| &files.1);
        Some((self.elves().find(|elf| elf.has_dwarf())?, supplement.as_ref()))
    }

    fn sort_symbols(&mut self) {
        for symbols in [&mut self.variables, &mut self.tls_variables] {
            // Of several names for one variable, the shortest is usually the public one.
            symbols.sort_by_key(|symbol| (symbol.span.start, !symbol.span.end, symbol.name.len()));
            symbols.dedup_by(|next, kept| next.span.start < kept.span.end);
        }
    }

    fn add_symbols(&mut self, elf: &Elf, room: &mut usize) {
        let Some(file) = elf.parsed() else { return };
        for symbol in file.dynamic_symbols().chain(file.symbols()).take(MOST_SYMBOLS) {
            let kind = symbol.elf_symbol().st_type();
            let bias = if kind == elf::STT_TLS { 0 } else { self.bias };
            let start = symbol.address().wrapping_add(bias);
            let span = start..start.saturating_add(symbol.size());
            let Ok(name) = symbol.name_bytes() else { continue };
            let has_room = *room > 0;
            let mut named = |span| {
                let name = String::from_utf8_lossy(&name[..name.len().min(MOST_NAME_BYTES)]);
                *room = room.saturating_sub(size_of::<Symbol>() + name.len());
                Symbol { span, name: name.split('@').next().unwrap_or_default().to_owned() }
            };
            self.asks_sizes |= (symbol.is_undefined() || self.is_program)
                && SIZE_QUERIES.iter().any(|query| name.ends_with(query.as_bytes()));
            if symbol.is_undefined() {
                self.allocates_unseen |=
                    name.starts_with(b"mi_heap_") || name.ends_with(b"xallocx");
                self.makes_contexts |= self.is_program && name == b"makecontext";
            }
            match kind {
                _ if symbol.is_undefined() || span.is_empty() => {}
                elf::STT_OBJECT if has_room => self.variables.push(named(span)),
                elf::STT_TLS if has_room => self.tls_variables.push(named(span)),
                elf::STT_FUNC if name == b"exit" => self.exit = Some(span),
                _ => {}
            }
        }
    }

    /// The file's own bytes from `address` on, which unlike the target's pages are always there.
    pub fn file_bytes(&self, address: u64) -> Option<&[u8]> {
        self.file.as_ref()?.elf.bytes_at(address.wrapping_sub(self.bias))
    }
}
