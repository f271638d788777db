//! Gives `memleak_build_info` its revision: `$MEMLEAK_REVISION`, or else the Git commit.

use std::{env, process::Command};

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-env-changed=MEMLEAK_REVISION");
    let given = env::var("MEMLEAK_REVISION").ok().filter(|revision| !revision.is_empty());
    let revision = given.or_else(|| {
        // Following each commit would rebuild the crate every time, so debug builds do without.
        env::var("PROFILE").ok().filter(|profile| profile == "release")?;
        let log = git(&["rev-parse", "--path-format=absolute", "--git-path", "logs/HEAD"])?;
        if std::path::Path::new(&log).exists() {
            println!("cargo::rerun-if-changed={log}");
        }
        git(&["rev-parse", "--short=12", "HEAD"])
    });
    println!("cargo::rustc-env=MEMLEAK_REVISION={}", revision.as_deref().unwrap_or("unknown"));
}
