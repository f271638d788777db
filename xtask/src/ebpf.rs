//! Builds the kernel programs into the objects that the daemon embeds.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{
    shell::{read, run, workspace},
    toolchain::{RUST, cache, home, install_source, rustc},
};

const LINKER: &str = "0.13.0";
const LLVM_BIN: &str = "/usr/lib/llvm-22/bin";
/// Each object's name, and its features.
const OBJECTS: [(&str, &str); 4] = [
    ("x86_64", ""),
    ("x86_64-basic", "basic"),
    ("aarch64", "aarch64"),
    ("aarch64-basic", "aarch64,basic"),
];
const TARGET: &str = "bpfel-unknown-none";

fn search_path() -> String {
    let inherited = env::var("PATH").unwrap_or_default();
    format!("{}:{LLVM_BIN}:{inherited}", cache().join("tools/bin").display())
}

/// Installs `rust-src` and bpf-linker, which needs Debian's `llvm-22-dev`.
pub fn install_tools() -> Result<()> {
    install_source()?;
    let tools = cache().join("tools");
    if !tools.join("bin/bpf-linker").exists() {
        eprintln!("Installing bpf-linker {LINKER} in {}", tools.display());
        let mut cargo = Command::new("cargo");
        // LLVM does its work, so optimizing it would only lengthen the set-up.
        cargo.args(["install", "bpf-linker", "--debug", "--locked", "--version", LINKER]);
        cargo.args(["--no-default-features", "--features", "llvm-22", "--root"]).arg(tools);
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
        run(cargo.env("PATH", search_path())).context("bpf-linker needs llvm-22-dev")?;
    }
    Ok(())
}

fn cargo(subcommand: &str) -> Result<Command> {
    let library = install_source()?;
    // aya wants an architecture, but the programs take nothing from it that depends on one.
    let mut flags = ["--cfg=bpf_target_arch=\"x86_64\"", "-Ctarget-cpu=v3", "-Clink-arg=--btf"]
        .map(String::from)
        .to_vec();
    flags.push("-Zlocation-detail=none".into());
    // No path of the building machine goes into the object.
    let folders = [
        (home("CARGO_HOME", ".cargo").join("registry/src"), "crates"),
        (library.clone(), "library"),
    ];
    for (folder, name) in folders.into_iter().chain([(workspace().to_owned(), "memleak")]) {
        flags.push(format!("--remap-path-prefix={}={name}", folder.display()));
        let registries =
            fs::read_dir(&folder).into_iter().flatten().flatten().filter(|_| name == "crates");
        flags.extend(
            registries.map(|registry| {
                format!("--remap-path-prefix={}={name}", registry.path().display())
            }),
        );
    }
    let mut cargo = Command::new("cargo");
    cargo.current_dir(workspace().join("memleak-ebpf")).arg(subcommand);
    cargo.args(["--release", "--locked", "-Zbuild-std=core", "--target", TARGET]);
    cargo.args(["--target-dir", "target"]).env("PATH", search_path());
    cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(cargo)
}

/// Remakes the committed objects or, with `check`, lints the source and fails if any differs.
pub fn build(check: bool) -> Result<()> {
    let version = rustc("--version")?;
    ensure!(version.contains(RUST), "the kernel programs need Rust {RUST}, not {version}");
    let folder = workspace().join("memleak-ebpf");
    if check {
        run(Command::new("cargo").current_dir(&folder).args(["fmt", "--check"]))?;
        for features in [None, Some("--all-features")] {
            run(cargo("clippy")?.args(features).args(["--", "-D", "warnings"]))?;
        }
    }
    let built = folder.join("target").join(TARGET).join("release/memleak-ebpf");
    for (name, features) in OBJECTS {
        run(cargo("build")?.args(["--features", features]))?;
        let committed = folder.join(format!("objects/{name}.bpf.o"));
        if check {
            let same = contents(&built)? == contents(&committed)?;
            ensure!(same, "{name}.bpf.o is stale; run `cargo xtask build-ebpf` and commit it");
        } else {
            run(llvm("objcopy").arg("--strip-debug").arg(&built).arg(committed))?;
        }
    }
    Ok(())
}

fn llvm(tool: &str) -> Command {
    Command::new(format!("{LLVM_BIN}/llvm-{tool}"))
}

/// The code, maps and data of an object. Its symbols and types are left out, as their names hold
/// hashes of the folders that it was built in.
fn contents(object: &Path) -> Result<Vec<String>> {
    let dump = read(llvm("objdump").arg("--full-contents").arg(object))?;
    let is_names = |section: &&str| {
        [".debug", ".rel", ".BTF", ".symtab", ".strtab"]
            .iter()
            .any(|name| section.starts_with(name))
    };
    let mut sections: Vec<_> = dump
        .split("Contents of section ")
        .skip(1)
        .filter(|s| !is_names(s))
        .map(str::to_owned)
        .collect();
    sections.sort();
    Ok(sections)
}
