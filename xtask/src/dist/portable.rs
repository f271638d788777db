//! A release build that asks no more of a machine than glibc 2.17, which Amazon Linux 2 exceeds.

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use crate::{
    conda,
    machine::Machine,
    shell::{self, step},
};

/// Its minor version.
const GLIBC: u32 = 17;

pub fn build(machine: Machine) -> Result<PathBuf> {
    let home = shell::workspace().join("target/sysroots").join(machine.conda);
    conda::install(&home, &[format!("sysroot_linux-{}=2.{GLIBC}", machine.conda)])?;
    let root = home.join(format!("{}-conda-linux-gnu/sysroot", machine.name));
    let root = root.display();
    let gcc = machine.tool("gcc");
    let own_headers = shell::read(Command::new(&gcc).arg("-print-file-name=include"))?;

    step(&format!("building for {}, against glibc 2.{GLIBC}", machine.name));
    let (mut cargo, target) = (machine.cargo("portable")?, machine.target().replace('-', "_"));
    // Debian's compilers look in their own folders before a sysroot's.
    let headers = format!("-nostdinc -isystem {} -isystem {root}/usr/include", own_headers.trim());
    cargo.env(format!("CFLAGS_{target}"), headers);
    let linking = [
        format!("--sysroot={root}"),
        format!("-B{root}/usr/lib64"),
        format!("-L{root}/usr/lib64"),
        // The compiler's libgcc_s wants a newer glibc, but each machine runs its own.
        "-Wl,--allow-shlib-undefined".to_owned(),
    ];
    let flags = linking.map(|flag| format!("-Clink-arg={flag}"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    let binary = shell::build_with(cargo, &["--release"])?.get("memleak")?.to_owned();

    let needed = super::deb::libraries(&binary)?;
    let is_portable = (0..=GLIBC).any(|minor| needed == format!("libc6 (>= 2.{minor}), libgcc-s1"));
    ensure!(is_portable, "the build needs {needed}, and not just glibc 2.{GLIBC} and libgcc");
    Ok(binary)
}
