//! Builds the kernel programs into the object that the daemon embeds.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::shell::{read, run, workspace};

/// The object's code depends on the compiler, so one version builds it.
const RUST: &str = "1.95.0";
const LINKER: &str = "0.13.0";
const LLVM_BIN: &str = "/usr/lib/llvm-22/bin";
const OBJECT: &str = "memleak-ebpf/memleak.bpf.o";
const TARGET: &str = "bpfel-unknown-none";

fn home(variable: &str, default: &str) -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(default);
    env::var_os(variable).map_or_else(default, PathBuf::from)
}

fn cache() -> PathBuf {
    home("XDG_CACHE_HOME", ".cache").join("memleak")
}

fn search_path() -> String {
    let inherited = env::var("PATH").unwrap_or_default();
    format!("{}:{LLVM_BIN}:{inherited}", cache().join("tools/bin").display())
}

fn rustc(argument: &str) -> Result<String> {
    Ok(read(Command::new("rustc").arg(argument))?.trim().to_owned())
}

/// The source of `core`, which is built for the BPF target.
fn library_source() -> Result<Option<PathBuf>> {
    let roots = [PathBuf::from(rustc("--print=sysroot")?), cache().join("rust-src")];
    let libraries = roots.map(|root| root.join("lib/rustlib/src/rust/library"));
    Ok(libraries.into_iter().find(|library| library.join("core").is_dir()))
}

/// Installs `rust-src` and bpf-linker, which needs Debian's `llvm-22-dev`.
pub fn install_tools() -> Result<()> {
    if library_source()?.is_none() {
        eprintln!("Installing rust-src, by rustup or else from conda-forge");
        let mut conda = Command::new("micromamba");
        conda.args(["create", "-y", "-q", "--no-deps", "-c", "conda-forge", "-p"]);
        conda.arg(cache().join("rust-src")).arg(format!("rust-src={RUST}"));
        run(Command::new("rustup").args(["component", "add", "rust-src"]))
            .or_else(|_| run(&mut conda))
            .context("cannot install rust-src; run `rustup component add rust-src`")?;
    }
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
    let library =
        library_source()?.context("rust-src is missing; run `cargo xtask setup build-ebpf`")?;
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

/// Remakes the committed object or, with `check`, lints the source and fails if the two differ.
pub fn build(check: bool) -> Result<()> {
    let version = rustc("--version")?;
    ensure!(version.contains(RUST), "the kernel programs need Rust {RUST}, not {version}");
    if check {
        run(Command::new("cargo")
            .current_dir(workspace().join("memleak-ebpf"))
            .args(["fmt", "--check"]))?;
        run(cargo("clippy")?.args(["--", "-D", "warnings"]))?;
    }
    run(&mut cargo("build")?)?;
    let built = workspace().join("memleak-ebpf/target").join(TARGET).join("release/memleak-ebpf");
    let committed = workspace().join(OBJECT);
    if check {
        let same = contents(&built)? == contents(&committed)?;
        ensure!(same, "{OBJECT} is stale; run `cargo xtask build-ebpf` and commit it");
        return Ok(());
    }
    run(llvm("objcopy").arg("--strip-debug").arg(built).arg(committed))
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
