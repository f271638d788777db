//! `cargo xtask bench`: every binary or example named `bench-NAME` is a benchmark.

use anyhow::{Result, bail, ensure};

use crate::{
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

pub fn run(names: &[String], args: &[String]) -> Result<()> {
    setup::install(&[Purpose::Bench])?;
    step("building in release mode");
    let built = shell::build(&["--release", "--workspace", "--bins", "--examples"])?;
    let mut known: Vec<_> =
        built.0.iter().filter_map(|each| each.0.strip_prefix("bench-")).collect();
    known.sort_unstable();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no benchmark {name:?}; choose from: {}", known.join(", "));
    }
    known.retain(|each| names.is_empty() || names.iter().any(|name| name == each));

    let mut failed = Vec::new();
    for name in known {
        step(&format!("running the benchmark {name}, as root"));
        let mut command = as_root(format!("MEMLEAK_BIN={}", built.get("memleak")?.display()));
        if shell::run(command.arg(built.get(&format!("bench-{name}"))?).args(args)).is_err() {
            failed.push(name);
        }
    }
    shell::reclaim_target()?;
    ensure!(failed.is_empty(), "these benchmarks failed: {}", failed.join(", "));
    Ok(())
}
