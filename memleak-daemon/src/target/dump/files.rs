//! Opens the files that a dumped process had loaded, if they are still the same.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64},
    read::elf::{FileHeader, ProgramHeader},
};

use crate::{
    arch::PAGE,
    target::{
        debug_file::{find_under, open_regular},
        image::Image,
        maps::Mapping,
        module::Module,
        space::AddressSpace,
        survey::MAX_MODULES,
    },
};

/// Files named in a warning.
const MOST_NAMED: usize = 3;

pub struct Files {
    pub images: Arc<[Image]>,
    /// Which could not be used, a sentence for each reason.
    pub warnings: Vec<String>,
}

/// `program` is the path of the executable.
pub fn open(space: &dyn AddressSpace, mappings: &[Mapping], program: &str, root: &File) -> Files {
    let (mut missing, mut other, mut unchecked) =
        <(BTreeSet<_>, BTreeSet<_>, BTreeSet<_>)>::default();
    let mut loaded = Vec::new();
    let files = mappings.iter().filter(|mapping| mapping.is_file()).collect::<Vec<_>>();
    // A file with no code or no variables is only data.
    let is_loaded = |parts: &&[&Mapping]| {
        parts.iter().any(|part| part.executable) && parts.iter().any(|part| part.writable)
    };
    for parts in files.chunk_by(|a, b| a.path == b.path).filter(is_loaded).take(MAX_MODULES) {
        let (first, mut page) = (parts[0], [0; PAGE as usize]);
        let copied = space.copy(first.range.start, &mut page).unwrap_or(0);
        let file = find_under(root, &first.path).and_then(open_regular);
        let module =
            file.map(|file| Module::of_file(file, first.path.clone(), Path::new("/proc/self")));
        match module {
            None => _ = missing.insert(&first.path),
            Some(_) if copied == 0 || first.offset != 0 => _ = unchecked.insert(&first.path),
            Some(Ok(module)) if is_same(&page, module.elf.bytes()) => {
                loaded.extend(code(&page, parts).map(|code| (module, code)));
            }
            Some(_) => _ = other.insert(&first.path),
        }
    }
    let elsewhere = "--root names a folder that has them";
    let warnings = [
        (missing, "are not here", elsewhere),
        (other, "are not the ones that the process had loaded", elsewhere),
        (unchecked, "cannot be checked against the core", "a coredump_filter of 0x33 allows that"),
    ];
    let warnings =
        warnings.into_iter().filter(|(paths, ..)| !paths.is_empty()).map(|(paths, why, remedy)| {
            format!(
                "the classes and globals of files that {why} have no names ({remedy}): {}",
                list(paths)
            )
        });
    Files { images: Image::of(loaded.into_iter(), program).into(), warnings: warnings.collect() }
}

fn list(paths: BTreeSet<&PathBuf>) -> String {
    let named: Vec<_> = paths.iter().take(MOST_NAMED).map(|path| path.to_string_lossy()).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn segments(page: &[u8]) -> &[elf::ProgramHeader64<LE>] {
    FileHeader64::<LE>::parse(page).and_then(|it| it.program_headers(LE, page)).unwrap_or_default()
}

/// By its build id, which stripping keeps; or else by all of its first page.
fn is_same(page: &[u8], file: &[u8]) -> bool {
    let first = &file[..file.len().min(page.len())];
    build_id(page).map_or_else(|| page.starts_with(first), |id| build_id(first) == Some(id))
}

fn build_id(page: &[u8]) -> Option<&[u8]> {
    let notes = segments(page).iter().filter_map(|segment| segment.notes(LE, page).ok()?);
    let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    let id =
        notes.find(|it| it.name() == elf::ELF_NOTE_GNU && it.n_type(LE) == elf::NT_GNU_BUILD_ID);
    id.map(|note| note.desc())
}

/// The mapping of its code. The file's own headers tell which, where `gcore` does not.
fn code(page: &[u8], parts: &[&Mapping]) -> Option<Mapping> {
    let loads = || segments(page).iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    let text = loads().find(|segment| segment.p_flags(LE) & elf::PF_X != 0)?;
    let base = loads().next()?.p_vaddr(LE) / PAGE * PAGE;
    let address = parts[0].range.start.checked_add(text.p_vaddr(LE).checked_sub(base)?)?;
    parts.iter().find(|part| part.range.contains(&address)).map(|&part| part.clone())
}
