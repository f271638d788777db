//! `cargo xtask pythons`: the tests of Python against conda-forge's interpreters, and pyenv's.

use std::{env, fs, path::PathBuf};

use anyhow::{Result, ensure};

use crate::{
    conda,
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

const KNOWN: [&str; 6] = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"];
/// Those that memleak must say that it does not understand, with their packages.
const STRANGERS: [(&str, &str); 3] =
    [("3.8", "python=3.8"), ("3.14t", "python-freethreading=3.14"), ("pypy", "pypy3.9")];

#[derive(clap::Args)]
pub struct Args {
    /// Only the interpreters whose paths contain one of these, such as `3.12` or `pyenv`.
    #[arg(long = "only")]
    names: Vec<String>,
    /// Only the tests whose names contain one of these.
    filters: Vec<String>,
}

pub fn run(Args { names, filters }: &Args) -> Result<()> {
    setup::install(&[Purpose::Test])?;
    step("building");
    let built = shell::build(&["--workspace", "--bins", "--test", "python"])?;
    let conda = |name: &str| shell::workspace().join("target/pythons/conda").join(name);
    // Each with the packages to install there, and the options of its tests.
    let mut all = Vec::<(PathBuf, Vec<String>, &[&str])>::new();
    all.extend(KNOWN.map(|it| (conda(it), vec![format!("python={it}"), "numpy".into()], &[][..])));
    all.extend(pyenvs().into_iter().map(|it| (it, Vec::new(), &["--skip", "numpy"][..])));
    all.extend(STRANGERS.map(|(name, it)| (conda(name), vec![it.into()], &["--ignored"][..])));
    all.retain(|it| {
        names.is_empty() || names.iter().any(|name| it.0.to_string_lossy().contains(name))
    });
    ensure!(!all.is_empty(), "no interpreter's path contains {}", names.join(" or "));
    let mut failed = Vec::new();
    for (home, packages, options) in all {
        conda::install(&home, &packages)?;
        step(&format!("testing with {}, as root", home.display()));
        let mut command = as_root(format!("MEMLEAK_TEST_PYTHON={}/bin/python", home.display()));
        command.arg(built.get("python")?).args(["--test-threads", "6"]).args(options).args(filters);
        failed.extend(shell::run(&mut command).err().map(|_| home.display().to_string()));
    }
    shell::reclaim_target()?;
    ensure!(failed.is_empty(), "tests failed with {}", failed.join(", "));
    Ok(())
}

/// Those of the known versions that pyenv has installed.
fn pyenvs() -> Vec<PathBuf> {
    let root = env::var_os("PYENV_ROOT")
        .map(PathBuf::from)
        .or(env::home_dir().map(|it| it.join(".pyenv")));
    let versions =
        root.into_iter().flat_map(|root| fs::read_dir(root.join("versions"))).flatten().flatten();
    let is_known = |name: &str| {
        name.rsplit_once('.')
            .is_some_and(|(minor, patch)| KNOWN.contains(&minor) && patch.parse::<u8>().is_ok())
    };
    let mut found = Vec::from_iter(
        versions.filter(|it| is_known(&it.file_name().to_string_lossy())).map(|it| it.path()),
    );
    found.sort();
    found
}
