//! The VM's whole file system: an initramfs with each file at the path that it has on the host.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::shell;

const PYTHON: &str = "/usr/bin/python3";

pub struct Contents<'a> {
    pub busybox: &'a Path,
    pub suite: &'a Path,
    pub memleak: &'a Path,
    /// The built target programs.
    pub programs: &'a Path,
}

pub fn pack(contents: &Contents, filters: &[String], archive: &Path) -> Result<()> {
    let Contents { busybox, suite, memleak, programs } = *contents;
    let mut files = BTreeSet::from([suite.to_owned(), memleak.to_owned()]);
    list(programs, &mut files)?;
    files.insert(PYTHON.into());
    files.extend(libraries(&files)?);
    // Python needs no other module to start.
    let query = ["-c", "import encodings; print(*encodings.__path__, end='')"];
    list(Path::new(&shell::read(Command::new(PYTHON).args(query))?), &mut files)?;
    // The harness finds a built program by the hash of its source.
    list(&shell::workspace().join("tests/programs"), &mut files)?;

    let root = tempfile::tempdir()?;
    let root = root.path();
    shell::run(Command::new("cp").args(["--parents", "--dereference"]).args(&files).arg(root))?;
    fs::create_dir_all(root.join("bin"))?;
    fs::copy(busybox, root.join("bin/busybox"))?;
    fs::copy(shell::workspace().join("xtask/src/vm/init.sh"), root.join("init"))?;
    let variable = format!("MEMLEAK_TEST_PROGRAMS={}", programs.display());
    // The ignored tests are those that need a machine of their own.
    let command = [variable, suite.display().to_string(), "--include-ignored".into()];
    let command = [&command, filters].concat();
    fs::write(root.join("command"), command.join("\0"))?;

    let script = "chmod 755 . && find . | cpio --quiet --create --format=newc --owner=0:0";
    let mut cpio = Command::new("sh");
    shell::run(cpio.args(["-c", script]).current_dir(root).stdout(File::create(archive)?))
}

fn list(folder: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?;
        } else {
            files.insert(path);
        }
    }
    Ok(())
}

/// The shared libraries that any of these files loads.
fn libraries(files: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
    // ldd fails on the files that load none, and goes on to the next.
    let output = Command::new("ldd").args(files).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let paths = text.lines().filter_map(|line| {
        let (before, _address) = line.strip_prefix('\t')?.rsplit_once(" (0x")?;
        before.rsplit(" => ").next().filter(|path| path.starts_with('/'))
    });
    Ok(paths.map(PathBuf::from).collect())
}
