//! The Debian package. Installing it does not start the daemon: `memleak trace` needs none.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

use super::{VERSION, copy, write};
use crate::{machine::Machine, shell::read};

const CONFIG: &str = "etc/memleak/memleak.toml";

/// Each maintainer script, the action that it answers, and what it then asks of a running systemd.
const SCRIPTS: [(&str, &str, &[&str]); 3] = [
    ("postinst", "configure", &["daemon-reload", "try-restart memleak.service"]),
    ("prerm", "remove", &["disable --now memleak.service"]),
    ("postrm", "remove", &["daemon-reload"]),
];

/// Moves `prefix` into the package as `/usr`, and returns the package's path.
pub fn build(machine: Machine, prefix: &Path, stage: &Path, out_dir: &Path) -> Result<PathBuf> {
    let tree = stage.join("package");
    fs::create_dir_all(&tree)?;
    fs::rename(prefix, tree.join("usr"))?;
    copy(Path::new("deploy/memleak.toml"), &tree.join(CONFIG))?;
    let unit = tree.join("usr/lib/systemd/system/memleak.service");
    copy(Path::new("deploy/systemd/memleak.service"), &unit)?;

    let control = control(machine, &libraries(&tree.join("usr/bin/memleak"))?, kibibytes(&tree)?);
    write(&tree.join("DEBIAN/control"), control)?;
    write(&tree.join("DEBIAN/conffiles"), format!("/{CONFIG}\n"))?;
    for (name, action, requests) in SCRIPTS {
        let path = tree.join("DEBIAN").join(name);
        write(&path, script(action, requests))?;
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    let deb = out_dir.join(format!("memleak_{VERSION}_{}.deb", machine.debian));
    let mut dpkg = Command::new("dpkg-deb");
    read(dpkg.args(["--root-owner-group", "-Zxz", "--build"]).arg(&tree).arg(&deb))?;
    Ok(deb)
}

fn control(Machine { debian, .. }: Machine, depends: &str, kibibytes: u64) -> String {
    format!(
        "Package: memleak\n\
         Version: {VERSION}\n\
         Architecture: {debian}\n\
         Maintainer: The memleak project\n\
         Installed-Size: {kibibytes}\n\
         Depends: {depends}\n\
         Section: devel\n\
         Priority: optional\n\
         Description: finds native memory leaks in running Linux processes\n \
         memleak attaches to a process with eBPF, names the call stacks whose memory\n \
         keeps growing, and says who holds it. Its daemon watches a whole machine and\n \
         serves Prometheus metrics.\n"
    )
}

fn script(action: &str, requests: &[&str]) -> String {
    let requests: String =
        requests.iter().map(|request| format!("    systemctl {request} || true\n")).collect();
    format!(
        "#!/bin/sh\nset -e\nif [ \"$1\" = {action} ] && [ -d /run/systemd/system ]; then\n{requests}fi\n"
    )
}

/// The packages, with versions, of the shared libraries that the binary needs.
pub fn libraries(binary: &Path) -> Result<String> {
    let text = read(Command::new("readelf").args(["--dynamic", "--version-info"]).arg(binary))?;
    let mut packages = BTreeSet::new();
    for line in text.lines().filter(|line| line.contains("(NEEDED)")) {
        let name = line.rsplit('[').next().and_then(|name| name.split('.').next());
        packages.extend(match name.unwrap_or_default() {
            "libgcc_s" => Some(", libgcc-s1"),
            "liblzma" => Some(", liblzma5"),
            "libc" | "libm" | "libdl" | "libpthread" | "librt" | "libutil" => None,
            name if name.starts_with("ld-linux") => None,
            name => bail!("the binary needs {name}, whose package is not known"),
        });
    }
    let minor = |word: &str| word.strip_prefix("GLIBC_2.")?.split('.').next()?.parse::<u32>().ok();
    let newest = text.split_whitespace().filter_map(minor).max().context("it needs no glibc")?;
    Ok(format!("libc6 (>= 2.{newest}){}", String::from_iter(packages)))
}

fn kibibytes(tree: &Path) -> Result<u64> {
    let line = read(Command::new("du").args(["-sk", "--apparent-size"]).arg(tree))?;
    Ok(line.split_whitespace().next().context("du printed nothing")?.parse()?)
}
