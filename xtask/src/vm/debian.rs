//! Files from Debian packages that are downloaded and unpacked, never installed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    setup,
    shell::{self, step},
};

pub fn busybox(folder: &Path) -> Result<PathBuf> {
    let path = folder.join("busybox");
    if !path.exists() {
        extract(&newest("^busybox-static$")?, "*/bin/busybox", &path)?;
    }
    Ok(path)
}

/// The newest cloud kernel of a series such as 6.1, at the time of the first call.
pub fn kernel(folder: &Path, series: &str) -> Result<PathBuf> {
    let path = folder.join(format!("vmlinuz-{series}"));
    if !path.exists() {
        let pattern = format!("^linux-image-{}[.].*-cloud-amd64$", series.replace('.', "[.]"));
        extract(&newest(&pattern)?, "./boot/vmlinuz-*", &path)?;
    }
    Ok(path)
}

/// Of the packages whose names match, the one with the highest numbers in its name.
fn newest(pattern: &str) -> Result<String> {
    let search = || -> Result<Option<String>> {
        let found = shell::read(Command::new("apt-cache").args(["search", "-n", pattern]))?;
        let names = found.lines().filter_map(|line| line.split(' ').next());
        Ok(names.max_by_key(|name| numbers(name)).map(String::from))
    };
    if let Some(package) = search()? {
        return Ok(package);
    }
    step("updating apt's package lists, as root");
    setup::update_package_lists();
    search()?.with_context(|| format!("apt knows no package like {pattern}; Debian 12 has one"))
}

fn numbers(name: &str) -> Vec<u32> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn extract(package: &str, member: &str, destination: &Path) -> Result<()> {
    step(&format!("downloading {package}, without installing it"));
    let scratch = tempfile::tempdir_in(destination.parent().context("a folder")?)?;
    let script = r#"apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1"
        dpkg-deb --fsys-tarfile ./*.deb | tar --extract --to-stdout --wildcards "$2" >file
        chmod +x file"#;
    let mut command = Command::new("sh");
    shell::run(command.args(["-ec", script, "sh", package, member]).current_dir(&scratch))
        .context("if the package has been superseded, run `apt-get update`")?;
    Ok(fs::rename(scratch.path().join("file"), destination)?)
}
