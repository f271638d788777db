//! The kernels that are booted, and the packages that run on them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    debian::Archive,
    machine::{AARCH64, Machine, X86_64},
};

pub struct Guest {
    pub name: &'static str,
    pub machine: Machine,
    /// The Debian release and flavour whose kernel it is.
    release: &'static str,
    flavour: &'static str,
}

pub const GUESTS: [Guest; 5] = [
    Guest { name: "5.10", machine: X86_64, release: "bullseye", flavour: "cloud-amd64" },
    Guest { name: "6.1", machine: X86_64, release: "bookworm", flavour: "cloud-amd64" },
    Guest { name: "6.12", machine: X86_64, release: "trixie", flavour: "cloud-amd64" },
    Guest { name: "5.10-arm64", machine: AARCH64, release: "bullseye", flavour: "cloud-arm64" },
    Guest { name: "6.12-arm64-16k", machine: AARCH64, release: "trixie", flavour: "arm64-16k" },
];

/// With what they need, these are all that a guest has. The tests' programs link against them too.
const PACKAGES: [&str; 8] = [
    "busybox-static",
    "coreutils",
    "libgoogle-perftools-dev",
    "libjemalloc-dev",
    "libmimalloc-dev",
    "musl-dev",
    "python3-minimal",
    "util-linux",
];

impl Guest {
    /// The newest of its series, at the time of the first call.
    pub fn kernel(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(format!("vmlinuz-{}", self.name));
        if !path.exists() {
            let (archive, root) =
                (Archive::open(self.release, self.machine)?, tempfile::tempdir_in(folder)?);
            let package = archive.first_dependency(&format!("linux-image-{}", self.flavour))?;
            archive.unpack(&[&package], root.path())?;
            let image = package.strip_prefix("linux-image-").context("a kernel's package")?;
            fs::rename(root.path().join(format!("boot/vmlinuz-{image}")), &path)?;
        }
        Ok(path)
    }

    /// Its emulator, with all but what to boot.
    pub fn qemu(&self, time_limit: &str) -> Command {
        let mut qemu = Command::new("timeout");
        qemu.args(["--foreground", time_limit, &format!("qemu-system-{}", self.machine.name)]);
        // The timer check panics if a busy host delivers the first ticks late.
        let (model, console) = match self.machine {
            // It signs return addresses, by a quicker algorithm than the architecture's. As on most real
            // processors, pages of 16 KiB leave an address only 47 bits, and the signature has the next.
            AARCH64 => (
                &["-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,lpa2=off"][..],
                "ttyAMA0",
            ),
            _ => (&["-cpu", "max"][..], "ttyS0 no_timer_check"),
        };
        qemu.args(["-accel", "tcg"]).args(model);
        qemu.args(["-append", &format!("console={console} quiet panic=-1 mitigations=off")]);
        // With a second CPU, QEMU before 8.1 can run a stale copy of code that the guest has just
        // patched. The guest then panics on a breakpoint that is no longer there.
        qemu.args(["-smp", "1", "-m", "3G", "-nodefaults", "-nic", "none", "-no-reboot"]);
        qemu.args(["-display", "none", "-serial", "stdio"]);
        qemu
    }
}

/// Debian 12's packages for a machine, unpacked. `more` are added to the usual ones.
pub fn root(machine: Machine, more: &[String], folder: &Path) -> Result<PathBuf> {
    let more = Vec::from_iter(more.iter().map(String::as_str));
    let path = folder.join([&["root", machine.name], &more[..]].concat().join("-"));
    if !path.exists() {
        let (archive, scratch) =
            (Archive::open("bookworm", machine)?, tempfile::tempdir_in(folder)?);
        let all = archive.with_dependencies(&[&PACKAGES, &more[..]].concat())?;
        // The cross compiler has its own.
        let wanted = all.iter().map(String::as_str).filter(|&name| name != "libc6-dev");
        archive.unpack(&Vec::from_iter(wanted), &scratch.path().join("root"))?;
        fs::rename(scratch.path().join("root"), &path)?;
    }
    Ok(path)
}
