//! Finds debug files by build id, wherever and under whatever name they lie in a folder.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::target::elf::Elf;

/// The most directory entries that a search looks at.
pub const MOST_ENTRIES: usize = 200_000;

/// What an ELF file can tell, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Stripped,
    Names,
    Lines,
}

/// An ELF file's build id, in hex, and what it can tell.
pub fn identify(path: &Path) -> Option<(String, Detail)> {
    let elf = Elf::open(path).ok()?;
    // What dwz has made of several files may be their strings alone.
    let detail =
        match (elf.has_dwarf() || elf.has_section(".debug_str"), elf.has_section(".symtab")) {
            (true, _) => Detail::Lines,
            (false, true) => Detail::Names,
            (false, false) => Detail::Stripped,
        };
    Some((elf.build_id()?.to_owned(), detail))
}

#[derive(Default)]
pub struct Found {
    /// The best file for each build id.
    pub files: HashMap<String, (Detail, PathBuf)>,
    /// Whether [`MOST_ENTRIES`] cut the search short.
    pub cut_short: bool,
}

impl Found {
    fn consider(&mut self, path: PathBuf, wanted: &[&str]) {
        let Some((id, detail)) = identify(&path).filter(|(id, _)| wanted.contains(&id.as_str()))
        else {
            return;
        };
        if detail > self.files.get(&id).map_or(Detail::Stripped, |best| best.0) {
            self.files.insert(id, (detail, path));
        }
    }

    fn has_lines(&self, id: &str) -> bool {
        self.files.get(id).is_some_and(|best| best.0 == Detail::Lines)
    }
}

/// Fails if `root`, a folder or a file, cannot be read.
pub fn check(root: &Path) -> Result<()> {
    let readable =
        if root.is_file() { File::open(root).map(drop) } else { fs::read_dir(root).map(drop) };
    readable.with_context(|| format!("cannot read --debug-dir {}", root.display()))
}

/// Looks where the usual layouts would put each id, then everywhere. Ids are hex, and four digits or more.
pub fn search(roots: &[PathBuf], wanted: &[&str]) -> Found {
    let mut found = Found::default();
    for root in roots {
        for id in wanted {
            found.consider(root.join(format!(".build-id/{}/{}.debug", &id[..2], &id[2..])), wanted);
            found.consider(root.join(id).join("debuginfo"), wanted);
        }
    }
    let (mut pending, mut seen, mut allowance) = (roots.to_vec(), HashSet::new(), MOST_ENTRIES);
    while !wanted.iter().all(|id| found.has_lines(id))
        && let Some(path) = pending.pop()
    {
        let Ok(metadata) = fs::metadata(&path) else { continue };
        if !metadata.is_dir() {
            found.consider(path, wanted);
        } else if seen.insert((metadata.dev(), metadata.ino())) {
            let before = pending.len();
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            pending.extend(entries.take(allowance).map(|entry| entry.path()));
            allowance -= pending.len() - before;
        }
    }
    Found { cut_short: allowance == 0, ..found }
}
