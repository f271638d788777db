//! Lines and inlined calls from DWARF. It follows no link of a file's own accord.

use std::sync::Arc;

use addr2line::Context;
use gimli::{AbbreviationsCacheStrategy, EndianSlice, LittleEndian};

use crate::{dwarf::Sections, target::Elf};

/// The most inlined frames kept for one call.
const MAX_INLINED: usize = 64;

type Index<'a> = Context<EndianSlice<'a, LittleEndian>>;

self_cell::self_cell! {
    pub struct Dwarf {
        owner: Sections,
        #[not_covariant]
        dependent: Index,
    }
}

/// A function, not yet demangled, and a place in it.
#[derive(Default)]
pub struct Place {
    pub function: Option<String>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

impl Dwarf {
    pub fn load(elf: &Elf, supplement: Option<&Elf>) -> Option<Self> {
        let indexed = Self::try_new(Sections::for_lines(elf, supplement)?, |sections| {
            let mut dwarf = sections.borrow();
            dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
            Context::from_dwarf(dwarf)
        });
        indexed.ok()
    }

    /// Innermost first: the inlined calls at an address, and then the function that holds them.
    pub fn places(&self, address: u64) -> Option<Vec<Place>> {
        self.with_dependent(|_, index| {
            let (mut frames, mut places) =
                (index.find_frames(address).skip_all_loads().ok()?, Vec::new());
            while let Some(frame) = frames.next().ok()? {
                places.truncate(MAX_INLINED);
                let location = frame.location.as_ref();
                places.push(Place {
                    function: frame
                        .function
                        .map(|it| it.name.to_string_lossy().into_owned())
                        .filter(|name| !name.is_empty()),
                    file: location.and_then(|at| at.file).map(bounded),
                    line: location.and_then(|at| at.line),
                });
            }
            Some(places)
        })
    }
}

/// At most the first 1,024 bytes of a name or a path.
pub fn bounded(text: &str) -> Arc<str> {
    text[..text.floor_char_boundary(1024)].into()
}
