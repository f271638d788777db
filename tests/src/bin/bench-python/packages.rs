//! Releases from PyPI, each set in a folder of its own under `target/pythons`.

use std::{fs, path::Path, process::Command};

use memleak_tests::{python, run};

/// An interpreter that has these, which are separated by spaces.
pub fn python_with(requirements: &str) -> Command {
    let parent = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/pythons/packages");
    let tag =
        run(python::interpreter().args(["-c", "import sys; print(sys.implementation.cache_tag)"]));
    let home = parent.join(format!("{} {requirements}", tag.success().stdout.trim()));
    if !home.exists() {
        fs::create_dir_all(&parent).expect("a writable target folder");
        let scratch = tempfile::tempdir_in(&parent).expect("a writable target folder");
        let mut pip = python::interpreter();
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target"]);
        run(pip.arg(scratch.path().join("site-packages")).args(requirements.split(' '))).success();
        // Another job may have been quicker.
        let _ = fs::rename(scratch.path(), &home);
    }
    let mut command = python::interpreter();
    command.env("PYTHONPATH", home.join("site-packages"));
    command
}
