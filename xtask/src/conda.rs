//! Other releases of interpreters and compilers, from conda-forge.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::shell::{self, on_path, step};

/// Does nothing if `home` is there.
pub fn install(home: &Path, packages: &[String]) -> Result<()> {
    if home.exists() {
        return Ok(());
    }
    ensure!(on_path("micromamba"), "this needs micromamba, which fetches conda-forge's builds");
    step(&format!("downloading {} from conda-forge", packages.join(" and ")));
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    shell::run(create.arg(home).args(packages))
}
