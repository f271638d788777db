//! Running other programs: as the user, as root, and through cargo.

use std::{
    env,
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Announces a step.
pub fn step(text: &str) {
    eprintln!("==> {text}");
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command, and returns its standard output.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(program).exists())
}

pub fn is_root() -> bool {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// The words that run a command as root, with the variables that find compilers and steer tests.
pub fn root_prefix() -> Vec<String> {
    let sudo = (!is_root()).then_some("sudo");
    let mut words: Vec<_> = sudo.into_iter().chain(["env"]).map(String::from).collect();
    let kept = |name: &str| {
        name == "PATH" || ["RUSTUP_", "RUST_", "MEMLEAK_"].iter().any(|each| name.starts_with(each))
    };
    let variables = env::vars_os().map(|(name, value)| (name.into_string(), value.into_string()));
    words.extend(variables.filter_map(|(name, value)| {
        Some(format!("{}={}", name.ok().filter(|name| kept(name))?, value.ok()?))
    }));
    words
}

/// A command that runs as root. The first word may be a `NAME=value` for its environment.
pub fn as_root(word: impl AsRef<OsStr>) -> Command {
    let prefix = root_prefix();
    let mut command = Command::new(&prefix[0]);
    command.args(&prefix[1..]).arg(word);
    command
}

/// Gives back to the user what a step that ran as root wrote under `target`.
pub fn reclaim_target() -> Result<()> {
    reclaim(&[Path::new("target/")])
}

pub fn reclaim(folders: &[&Path]) -> Result<()> {
    if is_root() {
        return Ok(());
    }
    let owner = std::fs::metadata("target")?;
    let owner = format!("{}:{}", owner.uid(), owner.gid());
    run(as_root("chown").args(["-R", "--from=root", &owner]).args(folders))
}

pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would be run again.
    for (name, _) in env::vars_os() {
        let describes_xtask = |prefix| name.to_string_lossy().starts_with(prefix);
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].into_iter().any(describes_xtask) {
            command.env_remove(name);
        }
    }
    command
}

/// The executables of one `cargo build`, by target name.
pub struct Built(pub Vec<(String, PathBuf)>);

impl Built {
    pub fn get(&self, name: &str) -> Result<&Path> {
        let found = self.0.iter().find(|(each, _)| each == name);
        found.map(|(_, path)| path.as_path()).with_context(|| format!("cargo built no {name}"))
    }
}

pub fn build(args: &[&str]) -> Result<Built> {
    build_with(cargo(), args)
}

pub fn build_with(mut cargo: Command, args: &[&str]) -> Result<Built> {
    let format = "--message-format=json-render-diagnostics";
    let messages = read(cargo.args(["build", "--locked", format]).args(args))?;
    let executables = messages.lines().filter_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    });
    Ok(Built(executables.collect()))
}
