//! Functions, files and lines for addresses in an ELF file.

use std::panic::{AssertUnwindSafe, catch_unwind};

use blazesym::symbolize::{
    Input, Symbolizer,
    source::{self, Source},
};

use super::dwarf::{Dwarf, Place, bounded};
use crate::{
    model::Frame,
    target::{Elf, demangle},
};

/// Holds what has been parsed of one module's files.
pub struct Symbols {
    dwarf: Option<Dwarf>,
    tables: Symbolizer,
}

impl Symbols {
    /// Lines come from `elf` and its supplement, which the caller has found, checked and opened.
    pub fn new(elf: &Elf, supplement: Option<&Elf>) -> Self {
        let dwarf = guarded(|| elf.has_dwarf().then(|| Dwarf::load(elf, supplement))?);
        Self {
            dwarf,
            tables: Symbolizer::builder()
                .enable_auto_reload(false)
                .enable_demangling(false)
                .build(),
        }
    }

    /// The frames at an address, innermost first, with no module or offset. Empty if unknown.
    /// The symbol tables of `files` name what DWARF doesn't. They are known by their descriptors,
    /// so they must outlive `self`.
    pub fn frames(&self, files: &[&Elf], address: u64) -> Vec<Frame> {
        let mut places = guarded(|| self.dwarf.as_ref()?.places(address)).unwrap_or_default();
        let mut outer = places.pop().unwrap_or_default();
        let has_code = outer.file.is_some();
        let symbol =
            || files.iter().find_map(|elf| guarded(|| self.symbol(elf, address, has_code)));
        outer.function = outer.function.or_else(symbol);
        if outer.function.is_none() && !has_code {
            return Vec::new();
        }
        places.into_iter().map(|place| frame(place, true)).chain([frame(outer, false)]).collect()
    }

    fn symbol(&self, elf: &Elf, address: u64, has_code: bool) -> Option<String> {
        elf.unpacks_safely().then_some(())?;
        // With DWARF, blazesym would open whatever the file's links name, be it a pipe.
        let source =
            Source::Elf(source::Elf { debug_syms: false, ..source::Elf::new(elf.handle()) });
        let symbol =
            self.tables.symbolize_single(&source, Input::VirtOffset(address)).ok()?.into_sym()?;
        // A symbol with no size would claim all the unnamed code after it.
        let covers = has_code || symbol.size.is_some_and(|size| symbol.offset < size);
        (covers && !symbol.name.is_empty()).then(|| symbol.name.into_owned())
    }
}

/// The parsers may panic on a damaged file.
fn guarded<T>(parse: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(parse)).ok().flatten()
}

fn frame(Place { function, file, line }: Place, inlined: bool) -> Frame {
    let function = function.map(|name| bounded(&demangle(public_name(&name))));
    Frame { function, file, line, inlined, ..Frame::default() }
}

/// Without the version in `pthread_create@@GLIBC_2.34`, or glibc's mark on `__GI___strdup`.
fn public_name(name: &str) -> &str {
    let name = name.strip_prefix("__GI_").map_or(name, |name| name.trim_start_matches("__"));
    name.split_once("@@").or_else(|| name.split_once("@GLIBC")).map_or(name, |(name, _)| name)
}
