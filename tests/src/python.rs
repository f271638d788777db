//! The Python programs under `programs/python`, and the interpreter that runs them.

use std::{ffi::OsStr, fs, process::Command};

use crate::{Frame, programs_dir};

/// `$MEMLEAK_TEST_PYTHON`, or else Debian's, with no script yet.
pub fn interpreter() -> Command {
    with_interpreter(std::env::var_os("MEMLEAK_TEST_PYTHON").unwrap_or("/usr/bin/python3".into()))
}

pub fn with_interpreter(path: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(path);
    command.args(["-B", "-Wignore"]).env("PYTHONUTF8", "1");
    command
}

/// Adds a program and its arguments, which are separated by spaces.
pub fn script(mut interpreter: Command, line: &str) -> Command {
    let mut words = line.split(' ');
    interpreter.arg(programs_dir().join("python").join(words.next().expect("a file"))).args(words);
    interpreter
}

/// The number of the line of a program that ends in `# mark`.
pub fn marked_line(file: &str, mark: &str) -> u32 {
    let text = fs::read_to_string(programs_dir().join("python").join(file)).expect("the source");
    let line = text.lines().position(|line| line.ends_with(&format!("  # {mark}")));
    line.expect("a marked line") as u32 + 1
}

pub fn is_marked(frame: &Frame, file: &str, mark: &str) -> bool {
    frame.line == Some(marked_line(file, mark))
        && frame.file.as_ref().is_some_and(|path| path.ends_with(file))
        && frame.language.as_deref() == Some("python")
}
