//! Files from Debian packages that are downloaded and unpacked, never installed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    machine::Machine,
    setup,
    shell::{self, step},
};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The packages of one release for one architecture, with lists of their own.
pub struct Archive {
    folder: tempfile::TempDir,
    machine: Machine,
}

impl Archive {
    pub fn open(release: &str, machine: Machine) -> Result<Self> {
        step(&format!("reading the packages of Debian {release} for {}", machine.debian));
        let archive = Self { folder: tempfile::tempdir()?, machine };
        for folder in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(archive.path(folder))?;
        }
        let source = format!("deb [signed-by={KEYRING}] {} {release} main\n", mirror()?);
        fs::write(archive.path("sources.list"), source)?;
        shell::run(archive.apt("apt-get").args(["-qq", "update"]))?;
        Ok(archive)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn apt(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (option, name) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::status", "/dev/null"),
            ("Dir::Cache", "cache"),
        ] {
            command.arg(format!("-o{option}={}", self.path(name).display()));
        }
        let debian = self.machine.debian;
        command.args([
            format!("-oAPT::Architecture={debian}"),
            format!("-oAPT::Architectures={debian}"),
        ]);
        // An ordinary user has no sandbox to drop into, and root's could not write here.
        command.args([
            "-oDir::Etc::SourceParts=-",
            "-oAPT::Sandbox::User=root",
            "-oDebug::NoLocking=1",
        ]);
        command.current_dir(self.path("cache/archives"));
        command
    }

    /// What a package depends on first, as one that stands for the newest kernel does.
    pub fn first_dependency(&self, package: &str) -> Result<String> {
        let text = shell::read(self.apt("apt-cache").args(["depends", package]))?;
        let name = text.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
        Ok(name.with_context(|| format!("{package} depends on nothing"))?.to_owned())
    }

    /// These packages and all that they need.
    pub fn with_dependencies(&self, packages: &[&str]) -> Result<Vec<String>> {
        let pretend = ["--simulate", "--no-install-recommends", "install"];
        let text = shell::read(self.apt("apt-get").args(pretend).args(packages))?;
        let names = text.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(String::from).collect())
    }

    pub fn unpack(&self, packages: &[&str], root: &Path) -> Result<()> {
        shell::run(self.apt("apt-get").args(["-qq", "download"]).args(packages))?;
        fs::create_dir_all(root)?;
        let script = r#"for it in ./*.deb; do dpkg-deb --extract "$it" "$0"; rm "$it"; done"#;
        let mut command = Command::new("sh");
        shell::run(command.args(["-ec", script]).arg(root).current_dir(self.path("cache/archives")))
    }
}

/// Where this machine gets Debian's packages.
fn mirror() -> Result<String> {
    let find = || -> Result<Option<String>> {
        let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
        Ok(shell::read(Command::new("apt-get").args(query))?.lines().next().map(String::from))
    };
    if let Some(mirror) = find()? {
        return Ok(mirror);
    }
    setup::update_package_lists();
    find()?.context("apt knows no Debian mirror")
}
