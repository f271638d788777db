//! `cargo xtask allocators`: the census against each Debian release's builds of the allocators.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{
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

/// Downloads into the current folder with lists of its own, and gathers the libraries in `lib`.
const UNPACK: &str = r#"
    mkdir -p lists/partial cache lib
    key=/usr/share/keyrings/debian-archive-keyring.gpg
    echo "deb [signed-by=$key] $1 $2 main" >sources.list
    shift 2
    apt() {
        apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceParts=- \
            -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::State::Lists="$PWD/lists" \
            -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/cache" "$@"
    }
    apt update
    apt download "$@"
    for package in ./*.deb; do
        dpkg-deb --show "$package"
        dpkg-deb --extract "$package" root
    done
    find root -path '*/x86_64-linux-gnu/*' ! -path '*/x86_64-linux-gnu/*/*' -xtype f \
        -exec cp --target-directory lib {} +
"#;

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
        step(&format!("downloading the libraries of {}, without installing them", release.name));
        fs::create_dir_all(&parent)?;
        let scratch = tempfile::tempdir_in(&parent)?;
        let mut command = Command::new("sh");
        command.args(["-ec", UNPACK, "sh", &mirror()?, release.name]).current_dir(&scratch);
        shell::run(command.args(RUNTIME).args(release.packages))?;
        fs::rename(scratch.path().join("lib"), &folder)?;
    }
    Ok(folder)
}

/// Where this machine gets Debian's packages.
fn mirror() -> Result<String> {
    setup::update_package_lists();
    let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
    let found = shell::read(Command::new("apt-get").args(query))?;
    found.lines().next().map(String::from).context("apt knows no Debian mirror")
}
