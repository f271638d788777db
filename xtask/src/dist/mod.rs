//! `cargo xtask dist`: a Debian package and a tarball of the release build.

mod deb;

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    setup::{self, Purpose},
    shell::{self, read, run},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/memleak"),
    ("fish", "share/fish/vendor_completions.d/memleak.fish"),
    ("zsh", "share/zsh/vendor-completions/_memleak"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Package this binary instead of making a release build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to put the packages
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    out_dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        setup::install(&[Purpose::Dist])?;
        let binary = match self.binary {
            Some(binary) => binary,
            None => shell::build(&["--release"])?.get("memleak")?.to_owned(),
        };
        let out_dir = self.out_dir;
        fs::create_dir_all(&out_dir).with_context(|| format!("cannot create {out_dir:?}"))?;
        // SAFETY: the call takes no memory. Packaged folders must not take on the builder's mask.
        unsafe { libc::umask(0o022) };

        let stage = tempfile::tempdir_in(&out_dir)?;
        let name = format!("memleak-{VERSION}-x86_64-linux");
        let prefix = stage.path().join(&name);
        install(&binary, &prefix)?;
        let tarball = out_dir.join(format!("{name}.tar.gz"));
        let mut tar = Command::new("tar");
        tar.args(["--owner=0", "--group=0", "--sort=name", "-czf"]).arg(&tarball);
        run(tar.arg("-C").arg(stage.path()).arg(&name))?;
        let deb = deb::build(&prefix, stage.path(), &out_dir)?;
        Ok(writeln!(std::io::stdout(), "{}\n{}", deb.display(), tarball.display())?)
    }
}

/// Lays out what both packages hold, as under `/usr` or `/usr/local`.
fn install(binary: &Path, prefix: &Path) -> Result<()> {
    let memleak = prefix.join("bin/memleak");
    copy(binary, &memleak)?;
    fs::set_permissions(&memleak, Permissions::from_mode(0o755))?;
    run(Command::new("strip").arg("--strip-debug").arg(&memleak))?;

    let page = prefix.join("share/man/man1/memleak.1");
    write(&page, read(Command::new(&memleak).arg("man"))?)?;
    run(Command::new("gzip").arg("-9n").arg(page))?;
    for (shell, path) in COMPLETIONS {
        write(&prefix.join(path), read(Command::new(&memleak).args(["completions", shell]))?)?;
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
