//! Copies of the files that probes go in, for one target alone.
//!
//! A hit costs more for each tracer of the same file. With copies, several tools can stay
//! attached while they are timed in turn, and a peer tool can reach no other process.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::system_library;

pub struct Private {
    folder: TempDir,
    /// The file that has `malloc`.
    allocator: PathBuf,
    preloaded: bool,
}

impl Private {
    /// Copies libc, and the allocator's library if there is one.
    pub fn libraries(allocator: Option<&str>) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let copy = |name| {
            let copy = folder.path().join(name);
            fs::copy(system_library(name), &copy).unwrap_or_else(|error| panic!("{name}: {error}"));
            copy
        };
        let libc = copy("libc.so.6");
        Self { allocator: allocator.map_or(libc, copy), preloaded: allocator.is_some(), folder }
    }

    /// Copies a statically linked program. The copy is [`Self::allocator`].
    pub fn program(program: &Path) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let allocator = folder.path().join("program");
        fs::copy(program, &allocator).expect("a writable temporary folder");
        Self { folder, allocator, preloaded: false }
    }

    pub fn allocator(&self) -> &Path {
        &self.allocator
    }

    /// Also a place for the target's own files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes a command load the copies.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if self.preloaded {
            command.env("LD_PRELOAD", &self.allocator);
        }
        command.env("LD_LIBRARY_PATH", self.folder())
    }
}
