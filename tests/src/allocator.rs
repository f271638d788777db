//! Starting a C program on each allocator whose heap memleak can read.

use std::{env, path::PathBuf, process::Command};

use crate::program::{Program, system_library};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    Glibc,
    Jemalloc,
    Mimalloc,
    Tcmalloc,
    /// Only for programs in C.
    Musl,
}

impl Allocator {
    /// Those that any program can run on.
    pub const ALL: [Self; 4] = [Self::Glibc, Self::Jemalloc, Self::Mimalloc, Self::Tcmalloc];

    /// As reports give it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// With the allocator's library preloaded.
    ///
    /// `$MEMLEAK_TEST_LIBRARIES` may name a folder to take it from, in place of the system's. If
    /// there is a dynamic loader in it, as in another Debian's `lib`, that runs the program. If it
    /// has glibc's start files too, a C program is linked against it, as an older glibc needs.
    #[track_caller]
    pub fn shared(self, program: &Program) -> Command {
        let names: &[_] = match self {
            Self::Glibc => &["libc.so.6"],
            Self::Jemalloc => &["libjemalloc.so.2"],
            Self::Mimalloc => &["libmimalloc.so.2", "libmimalloc.so.3"],
            Self::Tcmalloc => &["libtcmalloc_minimal.so.4"],
            Self::Musl => return program.clone().musl().command(),
        };
        let folder = env::var_os("MEMLEAK_TEST_LIBRARIES").map(PathBuf::from);
        let place = |name| folder.as_ref().map_or_else(|| system_library(name), |it| it.join(name));
        let library = names.iter().map(|name| place(name)).find(|path| path.exists());
        let library = library.unwrap_or_else(|| panic!("no {names:?} in {folder:?}"));
        let loader = folder.as_ref().map(|folder| folder.join("ld-linux-x86-64.so.2"));
        let mut command = match loader.filter(|loader| loader.exists()).zip(folder) {
            Some((loader, folder)) => {
                let mut program = program.clone();
                if folder.join("Scrt1.o").exists() {
                    let parts = ["", "libpthread.so.0", "libc.so.6", "libc_nonshared.a"];
                    let parts = parts.map(|name| folder.join(name).display().to_string());
                    program = program.flags(&["-nodefaultlibs", "-B"]);
                    program = program.flags(&parts.each_ref().map(String::as_str));
                    program = program.flags(&[&loader.display().to_string()]);
                }
                let mut command = Command::new(loader);
                command.arg("--library-path").arg(folder).arg(program.build());
                command
            }
            None => program.command(),
        };
        command.env("LD_PRELOAD", library);
        command
    }

    /// Linked with the allocator's archive, and stripped.
    #[track_caller]
    pub fn linked(self, program: &Program) -> Command {
        let flags: &[_] = match self {
            Self::Glibc => &["-static"],
            Self::Jemalloc => &["-l:libjemalloc_pic.a", "-lm"],
            Self::Mimalloc => panic!("Debian has no archive of mimalloc: use on-mimalloc"),
            Self::Tcmalloc => &["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"],
            Self::Musl => return Self::Glibc.linked(&program.clone().musl()),
        };
        program.clone().flags(flags).flags(&["-s"]).command()
    }
}
