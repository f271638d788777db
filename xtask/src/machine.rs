//! The architectures that memleak runs on, and building for one that is not this machine's.

use std::{env::consts::ARCH, process::Command};

use anyhow::{Context, Result};

use crate::{shell, toolchain};

#[derive(Clone, Copy, PartialEq)]
pub struct Machine {
    /// As Rust and GNU call it, and as Debian and conda do.
    pub name: &'static str,
    pub debian: &'static str,
    pub conda: &'static str,
}

pub const X86_64: Machine = Machine { name: "x86_64", debian: "amd64", conda: "64" };
pub const AARCH64: Machine = Machine { name: "aarch64", debian: "arm64", conda: "aarch64" };
pub const ALL: [Machine; 2] = [X86_64, AARCH64];

pub fn own() -> Result<Machine> {
    ALL.into_iter().find(|machine| machine.is_own()).context("memleak does not run on this machine")
}

impl Machine {
    pub fn is_own(self) -> bool {
        self.name == ARCH
    }

    /// The name of its `gcc`, `strip` or the like.
    pub fn tool(self, name: &str) -> String {
        format!("{}-linux-gnu-{name}", self.name)
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.name)
    }

    /// A cargo that builds for it, under `target/FOLDER`. Where its standard library is not installed,
    /// that is built too.
    pub fn cargo(self, folder: &str) -> Result<Command> {
        let (mut cargo, target) = (shell::cargo(), self.target());
        cargo.env("CARGO_BUILD_TARGET", &target).env("LZMA_API_STATIC", "1");
        cargo.env("CARGO_TARGET_DIR", shell::workspace().join("target").join(folder));
        let variable = target.to_uppercase().replace('-', "_");
        cargo.env(format!("CARGO_TARGET_{variable}_LINKER"), self.tool("gcc"));
        let libraries =
            format!("{}/lib/rustlib/{target}/lib", toolchain::rustc("--print=sysroot")?);
        if !std::fs::exists(libraries)? {
            cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind");
            cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", toolchain::install_source()?);
            // Unoptimized, they would be too slow for tests under emulation.
            for library in ["core", "alloc", "std", "compiler_builtins"] {
                cargo.arg(format!("--config=profile.dev.package.{library}.opt-level=1"));
            }
        }
        Ok(cargo)
    }
}
