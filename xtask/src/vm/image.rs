//! A guest's whole file system: an initramfs of Debian's packages, memleak and its tests.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::Result;

use crate::shell;

/// Where a guest has the folder of core files that `init.sh` sends back.
const CORES: &str = "/cores";

pub struct Contents<'a> {
    /// The unpacked packages.
    pub root: &'a Path,
    pub memleak: &'a Path,
    /// Each suite's executable, and its arguments.
    pub suites: &'a [(&'a Path, &'a [String])],
    /// The built target programs, and the core files of each architecture.
    pub programs: &'a Path,
    pub cores: &'a Path,
}

pub fn pack(contents: &Contents, archive: &Path) -> Result<()> {
    let stage = tempfile::tempdir_in(contents.root.with_file_name(""))?;
    let root = stage.path().join("root");
    let copy = |from: &Path, to: &str| -> Result<()> {
        let to = root.join(to.trim_start_matches('/'));
        to.parent().map(fs::create_dir_all).transpose()?;
        shell::run(
            Command::new("cp").args(["--archive", "--no-target-directory"]).arg(from).arg(to),
        )
    };
    copy(contents.root, "")?;
    copy(contents.memleak, "/memleak")?;
    copy(contents.programs, "/programs")?;
    copy(contents.cores, CORES)?;
    copy(&shell::workspace().join("xtask/src/vm/init.sh"), "/init")?;
    // The harness finds a built program by the hash of its source, at the path that it has here.
    let sources = shell::workspace().join("tests/programs");
    copy(&sources, &sources.to_string_lossy())?;
    for (nth, (suite, arguments)) in contents.suites.iter().enumerate() {
        let path = format!("/suites/{nth}");
        copy(suite, &path)?;
        let cores = format!("MEMLEAK_TEST_CORES={CORES}");
        // The ignored tests are those that need a machine of their own.
        let start = [
            "MEMLEAK_BIN=/memleak",
            "MEMLEAK_TEST_PROGRAMS=/programs",
            &cores,
            &path,
            "--include-ignored",
        ];
        let words = Vec::from_iter(start.into_iter().chain(arguments.iter().map(String::as_str)));
        fs::write(root.join(format!("suites/{nth}.command")), words.join("\0"))?;
    }

    let script = r"chmod 755 . && rm -rf usr/include usr/share/doc usr/share/locale usr/share/man
        find . ! -name '*.a' | cpio --quiet --create --format=newc --owner=0:0";
    let mut cpio = Command::new("sh");
    shell::run(cpio.args(["-ec", script]).current_dir(root).stdout(File::create(archive)?))
}
