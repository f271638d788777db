//! A mapped ELF file, opened while its process lives and shared by all that map it.

use std::{
    collections::BTreeMap,
    fs::{File, OpenOptions},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
};

use anyhow::{Context, Result, ensure};

use super::{Elf, Mapping, Plan, debug_file, overlay};
use crate::{
    arch::{Code, HOST},
    locks::lock,
};

pub struct Module {
    /// As the process saw it.
    pub path: PathBuf,
    /// The file's name.
    pub name: Arc<str>,
    pub elf: Elf,
    /// The separate debug file, if the module needs and has one.
    pub debug: Option<Elf>,
    /// The file that holds what its DWARF shares with other modules'.
    pub supplement: Option<Elf>,
    pub plan: Plan,
}

/// The path, device, inode, size and time of the last write.
type Identity = (PathBuf, [u64; 3], [i64; 2]);

static OPEN: Mutex<BTreeMap<Identity, Weak<Module>>> = Mutex::new(BTreeMap::new());

impl Module {
    /// Opens the file behind a mapping of the process whose procfs folder is `task`.
    pub fn open(task: &Path, mapping: &Mapping) -> Result<Arc<Self>> {
        let file = mapped_file(task, mapping).context(
            "it is deleted, replaced or unreadable; CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE reaches it",
        )?;
        let file = overlay::original(task, mapping, &file).unwrap_or(file);
        let module = Self::of_file(file, mapping.path.clone(), task)?;
        // An emulator may map another processor's code, where a breakpoint would be nonsense.
        ensure!(std::ptr::eq(module.elf.isa(), HOST), "not {} code", HOST.name);
        Ok(module)
    }

    /// Its debug file is looked for under the root of the process whose procfs folder is `task`.
    pub fn of_file(file: File, path: PathBuf, task: &Path) -> Result<Arc<Self>> {
        let about = file.metadata()?;
        let identity = (
            path.clone(),
            [about.dev(), about.ino(), about.size()],
            [about.mtime(), about.mtime_nsec()],
        );
        let open = || lock(&OPEN);
        if let Some(module) = open().get(&identity).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let elf = Elf::new(file)?;
        let name: Arc<str> = path.file_name().unwrap_or_default().to_string_lossy().into();
        let debug = if elf.has_dwarf() { None } else { debug_file::find(&elf, &path, task) };
        let supplement = debug_file::find_supplement(debug.as_ref().unwrap_or(&elf), task);
        let plan = Plan::new(&elf, debug.as_ref(), &name);
        // Declared before the lock, so that a spare one closes its files after that is released.
        let module = Arc::new(Self { path, name, elf, debug, supplement, plan });
        let mut open = open();
        open.retain(|_, module| module.strong_count() > 0);
        let entry = open.entry(identity).or_default();
        let shared = entry.upgrade().unwrap_or_else(|| module.clone());
        *entry = Arc::downgrade(&shared);
        Ok(shared)
    }
}

fn mapped_file(task: &Path, mapping: &Mapping) -> Option<File> {
    let by_link = |link: &str| {
        let found = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(task.join(link));
        debug_file::open_regular(found.ok()?.into())
    };
    let by_path = || {
        let root = File::open(task.join("root")).ok()?;
        debug_file::open_regular(debug_file::find_under(root, &mapping.path)?)
    };
    let is_mapped = |file: &File| file.metadata().is_ok_and(|about| about.ino() == mapping.inode);
    by_link(&format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end))
        .or_else(|| by_path().filter(is_mapped))
        .or_else(|| by_link("exe").filter(is_mapped))
}
