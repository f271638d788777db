//! `cargo xtask allocators`: the census against each Debian release's builds of the allocators.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use crate::{
    debian::Archive,
    machine::X86_64,
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

struct Release {
    name: &'static str,
    /// Besides `RUNTIME`.
    packages: &'static [&'static str],
    /// The tests to skip.
    lacks: &'static [&'static str],
}

const RUNTIME: [&str; 4] = ["libc6", "libgcc-s1", "libstdc++6", "libjemalloc2"];
const NEWER: &[&str] = &["libmimalloc3", "libtcmalloc-minimal4t64"];
const RELEASES: [Release; 4] = [
    // A program must be linked against a glibc that is older than this machine's. Only C's are.
    Release {
        name: "bullseye",
        packages: &["libc6-dev", "libtcmalloc-minimal4"],
        lacks: &["mimalloc", "scan::"],
    },
    Release { name: "bookworm", packages: &["libmimalloc2.0", "libtcmalloc-minimal4"], lacks: &[] },
    Release { name: "trixie", packages: NEWER, lacks: &[] },
    Release { name: "sid", packages: NEWER, lacks: &[] },
];
const TESTS: [&str; 3] = ["::shared", "scan::finds_what_leaked_before", "damage::"];

/// Takes an unpacked root, and the folder to gather its libraries in.
const GATHER: &str = r#"find "$1" -path '*/x86_64-linux-gnu/*' ! -path '*/x86_64-linux-gnu/*/*' \
    -xtype f -exec cp --target-directory "$2" {} +"#;

#[derive(clap::Args)]
pub struct Args {
    /// Only these Debian releases.
    #[arg(value_parser = RELEASES.map(|release| release.name))]
    releases: Vec<String>,
}

pub fn run(Args { releases }: &Args) -> Result<()> {
    setup::install(&[Purpose::Allocators])?;
    step("building");
    let built = shell::build(&["--workspace", "--bins", "--test", "census"])?;
    let is_chosen = |it: &&Release| releases.is_empty() || releases.iter().any(|n| n == it.name);
    let mut failed = Vec::new();
    for release in RELEASES.iter().filter(is_chosen) {
        let libraries = unpack(release)?;
        step(&format!("testing with the libraries of {}, as root", release.name));
        let mut command = as_root(format!("MEMLEAK_TEST_LIBRARIES={}", libraries.display()));
        command.arg(built.get("census")?).args(TESTS);
        command.args(release.lacks.iter().chain(&["musl"]).flat_map(|test| ["--skip", test]));
        failed.extend(shell::run(&mut command).err().map(|_| release.name));
    }
    shell::reclaim_target()?;
    ensure!(failed.is_empty(), "tests failed with {}", failed.join(", "));
    Ok(())
}

fn unpack(release: &Release) -> Result<PathBuf> {
    let parent = shell::workspace().join("target/allocators");
    let folder = parent.join(release.name);
    if !folder.exists() {
        fs::create_dir_all(&parent)?;
        let scratch = tempfile::tempdir_in(&parent)?;
        let [root, libraries] = ["root", "lib"].map(|name| scratch.path().join(name));
        Archive::open(release.name, X86_64)?
            .unpack(&[&RUNTIME, release.packages].concat(), &root)?;
        fs::create_dir(&libraries)?;
        shell::run(Command::new("sh").args(["-ec", GATHER, "sh"]).args([&root, &libraries]))?;
        fs::rename(libraries, &folder)?;
    }
    Ok(folder)
}
