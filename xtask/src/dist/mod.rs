//! `cargo xtask dist`: a Debian package and a tarball of the release build, for each architecture.

mod deb;
mod portable;

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    machine::{self, Machine},
    setup::{self, Purpose},
    shell::{read, run},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/memleak"),
    ("fish", "share/fish/vendor_completions.d/memleak.fish"),
    ("zsh", "share/zsh/vendor-completions/_memleak"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Package this binary, which runs here, instead of making release builds
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to put the packages
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    out_dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        setup::install(&[Purpose::Dist])?;
        let build = |machine| anyhow::Ok((machine, portable::build(machine)?));
        let binaries = match self.binary {
            Some(binary) => vec![(machine::own()?, binary)],
            None => machine::ALL.into_iter().map(build).collect::<Result<_>>()?,
        };
        let own = binaries.iter().find(|(machine, _)| machine.is_own());
        let own = &own.context("no binary runs on this machine")?.1;
        let out_dir = self.out_dir;
        fs::create_dir_all(&out_dir).with_context(|| format!("cannot create {out_dir:?}"))?;
        // SAFETY: the call takes no memory. Packaged folders must not take on the builder's mask.
        unsafe { libc::umask(0o022) };

        binaries.iter().try_for_each(|(machine, binary)| package(*machine, binary, own, &out_dir))
    }
}

/// `own` is a binary that runs here, and so can write the manual.
fn package(machine: Machine, binary: &Path, own: &Path, out_dir: &Path) -> Result<()> {
    let stage = tempfile::tempdir_in(out_dir)?;
    let name = format!("memleak-{VERSION}-{}-linux", machine.name);
    let prefix = stage.path().join(&name);
    install(machine, binary, own, &prefix)?;
    let tarball = out_dir.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--sort=name", "-czf"]).arg(&tarball);
    run(tar.arg("-C").arg(stage.path()).arg(&name))?;
    let deb = deb::build(machine, &prefix, stage.path(), out_dir)?;
    Ok(writeln!(std::io::stdout(), "{}\n{}", deb.display(), tarball.display())?)
}

/// Lays out what both packages hold, as under `/usr` or `/usr/local`.
fn install(machine: Machine, binary: &Path, own: &Path, prefix: &Path) -> Result<()> {
    let memleak = prefix.join("bin/memleak");
    copy(binary, &memleak)?;
    fs::set_permissions(&memleak, Permissions::from_mode(0o755))?;
    run(Command::new(machine.tool("strip")).arg("--strip-debug").arg(&memleak))?;

    let page = prefix.join("share/man/man1/memleak.1");
    write(&page, read(Command::new(own).arg("man"))?)?;
    run(Command::new("gzip").arg("-9n").arg(page))?;
    for (shell, path) in COMPLETIONS {
        write(&prefix.join(path), read(Command::new(own).args(["completions", shell]))?)?;
    }
    // The same layout as the repository's, so that links between the pages still work.
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "deploy"] {
        copy(Path::new(name), &prefix.join("share/doc/memleak").join(name))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return write(to, fs::read(from).with_context(|| format!("cannot read {from:?}"))?);
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, contents).with_context(|| format!("cannot write {path:?}"))
}
