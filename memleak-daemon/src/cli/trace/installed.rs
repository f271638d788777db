//! Tells the user's own code from the installed programs that a build or a test run makes use of.

use std::{
    env,
    path::{Path, PathBuf},
};

use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use crate::{
    model::{Frame, Language, Process, Site},
    target::Elf,
};

const SYSTEM: [&str; 11] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/nix/store",
    "/snap",
];
/// The folders beside a toolchain's `bin`.
const BESIDE_BIN: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pkg"];

/// It remembers what it has found of each path.
pub struct Installed {
    path: Vec<PathBuf>,
    project: Option<PathBuf>,
    files: FxHashMap<String, bool>,
    sources: FxHashMap<String, bool>,
}

impl Installed {
    pub fn new() -> Self {
        Self {
            path: env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
            project: env::current_dir().ok().filter(|it| it.parent().is_some()),
            files: FxHashMap::default(),
            sources: FxHashMap::default(),
        }
    }

    /// Whether a program or a library is the system's, or a toolchain's.
    pub fn has(&mut self, file: &str) -> bool {
        if let Some(&known) = self.files.get(file) {
            return known;
        }
        let is_installed = self.look_up(Path::new(file));
        *self.files.entry(file.to_owned()).or_insert(is_installed)
    }

    fn look_up(&self, file: &Path) -> bool {
        let in_project = self.project.as_ref().and_then(|it| file.strip_prefix(it).ok());
        let is_on_path =
            |name: &std::ffi::OsStr| self.path.iter().any(|it| it.join(name).is_file());
        let is_toolchains = |folder: &Path| match folder.file_name().and_then(|it| it.to_str()) {
            Some("bin") => file.file_name().is_some_and(is_on_path),
            Some(name) if BESIDE_BIN.contains(&name) => {
                let programs =
                    folder.with_file_name("bin").read_dir().into_iter().flatten().flatten();
                programs.take(64).any(|program| is_on_path(&program.file_name()))
            }
            _ => false,
        };
        SYSTEM.iter().any(|it| file.starts_with(it))
            || in_project.is_none_or(is_hidden) && file.ancestors().any(is_toolchains)
    }

    /// Whether it is of code that was written or built here.
    fn is_own(&mut self, process: &Process, frame: &Frame) -> bool {
        if frame.language != Language::Native && frame.language != Language::Go {
            return frame.is_the_users();
        }
        let module = frame.module_index.and_then(|index| process.modules.get(index as usize));
        let is_here = |file: &Path| {
            file.is_absolute() && !file.starts_with("/usr") && !is_hidden(file) && file.is_file()
        };
        module.is_some_and(|module| !self.has(&module.path))
            || frame.file.as_deref().is_some_and(|file| {
                *self.sources.entry(file.to_owned()).or_insert_with(|| is_here(Path::new(file)))
            })
    }

    pub fn has_own_frame(&mut self, process: &Process, site: &Site) -> bool {
        site.frames.iter().any(|frame| self.is_own(process, frame))
    }
}

/// Package managers keep their toolchains and their sources in such folders, as `~/.cargo` and `.venv`.
/// A temporary folder holds neither.
fn is_hidden(path: &Path) -> bool {
    path.iter().any(|name| {
        matches!(name.as_encoded_bytes(), [b'.', b'a'..=b'z', ..])
            && !name.as_encoded_bytes().starts_with(b".tmp")
    })
}

/// Whether a program is Python, whose scripts and extensions are likely the user's.
pub fn is_python(program: &Path) -> bool {
    Elf::open(program).is_ok_and(|elf| {
        let starts = |name: &[u8]| name == b"Py_BytesMain" || name == b"Py_Main";
        elf.parsed()
            .is_some_and(|it| it.dynamic_symbols().any(|it| it.name_bytes().is_ok_and(starts)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_is_installed_and_what_the_project_builds_is_not() {
        let home = tempfile::tempdir().unwrap();
        let files = [
            ("proxies/cc", false),
            ("chain/bin/cc", true),
            ("chain/lib/libcc.so", true),
            ("other/bin/server", false),
            ("other/lib/libserver.so", false),
            ("work/build/bin/cc", false),
            ("work/.venv/bin/cc", true),
        ];
        let files = files.map(|(file, expected)| (home.path().join(file), expected));
        for (file, _) in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let (path, project) = (vec![home.path().join("proxies")], Some(home.path().join("work")));
        let mut installed = Installed { path, project, ..Installed::new() };
        for (file, expected) in &files {
            assert_eq!(installed.has(file.to_str().unwrap()), *expected, "{file:?}");
        }
        assert!(installed.has("/usr/bin/sort"));
    }
}
