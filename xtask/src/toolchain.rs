//! The source of Rust's own libraries, for the targets that they must be built for.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::shell::{read, run};

/// The kernel programs' code depends on the compiler, so one version builds them.
pub const RUST: &str = "1.95.0";

pub fn home(variable: &str, default: &str) -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(default);
    env::var_os(variable).map_or_else(default, PathBuf::from)
}

pub fn cache() -> PathBuf {
    home("XDG_CACHE_HOME", ".cache").join("memleak")
}

pub fn rustc(argument: &str) -> Result<String> {
    Ok(read(Command::new("rustc").arg(argument))?.trim().to_owned())
}

fn library_source() -> Result<Option<PathBuf>> {
    let roots = [PathBuf::from(rustc("--print=sysroot")?), cache().join("rust-src")];
    let libraries = roots.map(|root| root.join("lib/rustlib/src/rust/library"));
    Ok(libraries.into_iter().find(|library| library.join("core").is_dir()))
}

/// Installs `rust-src` if it is missing, and returns its folder of libraries.
pub fn install_source() -> Result<PathBuf> {
    if library_source()?.is_none() {
        eprintln!("Installing rust-src, by rustup or else from conda-forge");
        let mut conda = Command::new("micromamba");
        conda.args(["create", "-y", "-q", "--no-deps", "-c", "conda-forge", "-p"]);
        conda.arg(cache().join("rust-src")).arg(format!("rust-src={RUST}"));
        run(Command::new("rustup").args(["component", "add", "rust-src"]))
            .or_else(|_| run(&mut conda))
            .context("cannot install rust-src; run `rustup component add rust-src`")?;
    }
    library_source()?.context("rust-src is missing; run `rustup component add rust-src`")
}
