//! `cargo xtask test`: builds as the user, and runs only the end-to-end tests as root.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{
    setup::{self, Purpose},
    shell::{self, step},
};

/// The end-to-end tests mostly wait, so they share even two cores well.
const END_TO_END_THREADS: &str = "4";

pub fn run(filters: &[String]) -> Result<()> {
    setup::install(&[Purpose::Test])?;
    step("building");
    shell::build(&["--workspace", "--bins", "--tests"])?;

    if !filters.is_empty() {
        let listed = shell::read(cargo_test(&["--tests"]).arg("--list").args(filters))?;
        ensure!(listed.contains(": test"), "no test's name contains {}", filters.join(" or "));
    }

    step("running the unit tests");
    let unit = shell::run(cargo_test(&["--lib", "--bins"]).args(filters));
    let examples = shell::run(cargo_test(&["--doc"]).args(filters));

    step("running the end-to-end tests, as root: they load BPF programs");
    let runner = serde_json::to_string(&shell::root_prefix())?;
    let runner = format!("target.'cfg(unix)'.runner={runner}");
    let mut command = cargo_test(&["--test", "*", "--config", &runner]);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        command.args(["--test-threads", END_TO_END_THREADS]);
    }
    let end_to_end = shell::run(command.args(filters));
    shell::reclaim_target()?;
    unit.and(examples).and(end_to_end)
}

fn cargo_test(selection: &[&str]) -> Command {
    let mut command = shell::cargo();
    command.args(["test", "--locked", "--workspace", "--no-fail-fast"]).args(selection).arg("--");
    command
}
