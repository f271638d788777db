//! The Debian package. Installing it does not start the daemon: `memleak trace` needs none.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{VERSION, copy, write};
use crate::shell::read;

const CONFIG: &str = "etc/memleak/memleak.toml";

/// Each maintainer script, the action that it answers, and what it then asks of a running systemd.
const SCRIPTS: [(&str, &str, &[&str]); 3] = [
    ("postinst", "configure", &["daemon-reload", "try-restart memleak.service"]),
    ("prerm", "remove", &["disable --now memleak.service"]),
    ("postrm", "remove", &["daemon-reload"]),
];

/// Moves `prefix` into the package as `/usr`, and returns the package's path.
pub fn build(prefix: &Path, stage: &Path, out_dir: &Path) -> Result<PathBuf> {
    let tree = stage.join("debian/memleak");
    fs::create_dir_all(&tree)?;
    fs::rename(prefix, tree.join("usr"))?;
    copy(Path::new("deploy/memleak.toml"), &tree.join(CONFIG))?;
    let unit = tree.join("usr/lib/systemd/system/memleak.service");
    copy(Path::new("deploy/systemd/memleak.service"), &unit)?;

    let control = control(&libraries(stage, &tree)?, kibibytes(&tree)?);
    write(&tree.join("DEBIAN/control"), control)?;
    write(&tree.join("DEBIAN/conffiles"), format!("/{CONFIG}\n"))?;
    for (name, action, requests) in SCRIPTS {
        let path = tree.join("DEBIAN").join(name);
        write(&path, script(action, requests))?;
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    let deb = out_dir.join(format!("memleak_{VERSION}_amd64.deb"));
    let mut dpkg = Command::new("dpkg-deb");
    read(dpkg.args(["--root-owner-group", "-Zxz", "--build"]).arg(&tree).arg(&deb))?;
    Ok(deb)
}

fn control(depends: &str, kibibytes: u64) -> String {
    format!(
        "Package: memleak\n\
         Version: {VERSION}\n\
         Architecture: amd64\n\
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
fn libraries(stage: &Path, tree: &Path) -> Result<String> {
    // dpkg-shlibdeps works only in what looks like a source package.
    write(&stage.join("debian/control"), "")?;
    fs::create_dir_all(tree.join("DEBIAN"))?;
    let mut command = Command::new("dpkg-shlibdeps");
    command.args(["-O", "debian/memleak/usr/bin/memleak"]).current_dir(stage);
    let line = read(&mut command)?;
    let depends = line.trim().strip_prefix("shlibs:Depends=");
    Ok(depends.context("dpkg-shlibdeps named no libraries")?.to_owned())
}

fn kibibytes(tree: &Path) -> Result<u64> {
    let line = read(Command::new("du").args(["-sk", "--apparent-size"]).arg(tree))?;
    Ok(line.split_whitespace().next().context("du printed nothing")?.parse()?)
}
