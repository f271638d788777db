//! Whether a probe in a module's file would reach the code that a process runs.
//!
//! The kernel accepts a probe on any file, and then silently passes over every mapping that is
//! writable or shared, or isn't of that very file.

use std::{fmt, fs::File, path::Path};

use super::{Mapping, Module, overlay};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Copied,
    Writable,
    Shared,
    CopiedUp,
}

/// Completes "the code of libc.so.6 ...".
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Copied => "has been copied to anonymous memory, as huge-page loaders do; start the program with that turned off",
            Self::Writable => "is mapped writable; start the program without what makes it so, such as a hot patcher or the linker's -N",
            Self::Shared => "is mapped as shared; start the program with a loader that maps it privately",
            Self::CopiedUp => "comes from a file that overlayfs has since copied up; restart the program, or run memleak where it can read the mount's lowerdir",
        })
    }
}

/// For a mapping of the module's own file, in the process whose procfs folder is `task`.
pub fn obstacle(task: &Path, mapping: &Mapping, module: &Module) -> Option<Obstacle> {
    if mapping.writable {
        return Some(Obstacle::Writable);
    }
    if mapping.shared {
        return Some(Obstacle::Shared);
    }
    // The module's own mapping may be older than the copy, but its handle leads where a probe goes.
    let file = File::open(module.elf.handle()).ok()?;
    overlay::is_copied_up(task, mapping, &file).then_some(Obstacle::CopiedUp)
}
