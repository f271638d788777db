//! Functions, files and lines for addresses in an ELF file, from blazesym.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

use blazesym::symbolize::{
    CodeInfo, Input, Sym, Symbolizer,
    source::{self, Source},
};

use crate::{model::Frame, target::Elf};

/// The most inlined frames kept for one call, and the most characters in a name.
const MAX_INLINED: usize = 64;
const MAX_NAME: usize = 1024;

/// Holds what has been parsed of the files that it was asked about.
pub struct Symbols(Symbolizer);

impl Default for Symbols {
    fn default() -> Self {
        // Debug files are found, checked and opened by the caller.
        Self(
            Symbolizer::builder()
                .enable_auto_reload(false)
                .set_debug_dirs(Some([] as [&Path; 0]))
                .build(),
        )
    }
}

impl Symbols {
    /// The frames at an address, innermost first, with no module or offset. Empty if unknown.
    /// `elf` must outlive `self`, as it is known by its descriptor.
    pub fn frames(&self, elf: &Elf, use_dwarf: bool, address: u64) -> Vec<Frame> {
        let look_up = |debug_syms| {
            elf.unpacks_safely(debug_syms).then_some(())?;
            let source = Source::Elf(source::Elf { debug_syms, ..source::Elf::new(elf.handle()) });
            let symbol =
                self.0.symbolize_single(&source, Input::VirtOffset(address)).ok()?.into_sym()?;
            // A symbol with no size would claim all the unnamed code after it.
            let covers =
                symbol.code_info.is_some() || symbol.size.is_some_and(|size| symbol.offset < size);
            (covers && !symbol.name.is_empty()).then(|| expand(&symbol))
        };
        let guarded =
            |debug_syms| catch_unwind(AssertUnwindSafe(|| look_up(debug_syms))).ok().flatten();
        use_dwarf.then(|| guarded(true)).flatten().or_else(|| guarded(false)).unwrap_or_default()
    }
}

fn expand(symbol: &Sym) -> Vec<Frame> {
    let frame = |name: &str, place: Option<&CodeInfo>, inlined| Frame {
        function: (!name.is_empty()).then(|| bounded(public_name(name))),
        file: place.map(|place| bounded(&place.to_path().to_string_lossy())),
        line: place.and_then(|place| place.line),
        inlined,
        ..Frame::default()
    };
    let inlined = symbol.inlined.iter().rev().take(MAX_INLINED);
    let inlined = inlined.map(|call| frame(&call.name, call.code_info.as_ref(), true));
    inlined.chain([frame(&symbol.name, symbol.code_info.as_deref(), false)]).collect()
}

/// Without the version in `pthread_create@@GLIBC_2.34`, or glibc's mark on `__GI___strdup`.
fn public_name(name: &str) -> &str {
    let name = name.strip_prefix("__GI_").map_or(name, |name| name.trim_start_matches("__"));
    name.split_once("@@").or_else(|| name.split_once("@GLIBC")).map_or(name, |(name, _)| name)
}

pub(super) fn bounded(text: &str) -> Arc<str> {
    text[..text.floor_char_boundary(MAX_NAME)].into()
}
