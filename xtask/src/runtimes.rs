//! `cargo xtask runtimes`: the tests of Java, Go and Node against conda-forge's releases.

use anyhow::{Result, ensure};

use crate::{
    conda,
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

/// Each package, how its tests' names begin, and its versions.
const ALL: [(&str, &str, &[&str]); 3] = [
    ("openjdk", "java", &["11", "21", "23", "24", "25"]),
    ("go", "go", &["1.22", "1.24", "1.26"]),
    ("nodejs", "node", &["18", "22", "24", "26"]),
];

#[derive(clap::Args)]
pub struct Args {
    /// Only the releases whose names contain one of these, such as `go` or `openjdk-21`.
    #[arg(long = "only")]
    names: Vec<String>,
    /// Only the tests in these modules.
    #[arg(default_values = ["census", "damage", "findings", "frames", "healthy"])]
    modules: Vec<String>,
}

pub fn run(Args { names, modules }: &Args) -> Result<()> {
    setup::install(&[Purpose::Test])?;
    step("building");
    let built = shell::build(&["--workspace", "--bins", "--test", "runtimes"])?;
    let all = ALL.iter().flat_map(|&(package, tests, versions)| {
        versions.iter().map(move |it| (package, tests, it))
    });
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| name.contains(it));
    let all = Vec::from_iter(
        all.filter(|(package, _, version)| is_wanted(&format!("{package}-{version}"))),
    );
    ensure!(!all.is_empty(), "no release's name contains {}", names.join(" or "));
    let mut failed = Vec::new();
    for (package, tests, version) in all {
        let name = format!("{package}-{version}");
        let home = shell::workspace().join("target/runtimes").join(&name);
        conda::install(&home, &[format!("{package}={version}")])?;
        step(&format!("testing with {name}, as root"));
        let mut command = as_root(format!("MEMLEAK_TEST_TOOLS={}/bin", home.display()));
        command.arg(built.get("runtimes")?).args(["--test-threads", "4"]);
        command.args(modules.iter().map(|module| format!("{module}::{tests}")));
        failed.extend(shell::run(&mut command).err().map(|_| name));
    }
    shell::reclaim_target()?;
    ensure!(failed.is_empty(), "tests failed with {}", failed.join(", "));
    Ok(())
}
