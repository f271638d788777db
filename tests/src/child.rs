//! A process that a test started, steered by lines of text.

use std::{
    fs::File,
    io::Write,
    os::unix::fs::FileExt,
    process::{Command, ExitStatus, Stdio},
};

use crate::wait::poll;

/// The user, and the group, with no privileges.
pub const NOBODY: u32 = 65534;

/// A running process. Dropping it kills the process.
pub struct Child {
    name: String,
    inner: std::process::Child,
    stdout: Capture,
    stderr: Capture,
    /// How much of standard output `read_line` has returned.
    consumed: usize,
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, with nothing on its standard input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Child::spawn(command).finish()
}

impl Finished {
    /// Asserts that the process exited with status 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Asserts that the process exited with this status.
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }
}

impl Child {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (Capture::new(), Capture::new());
        let name = format!("{command:?}");
        match command.stdin(Stdio::piped()).stdout(stdout.sink()).stderr(stderr.sink()).spawn() {
            Ok(inner) => Self { name, inner, stdout, stderr, consumed: 0 },
            Err(error) => panic!("cannot start {name}: {error}; try `cargo xtask setup`"),
        }
    }

    /// Starts a target program, and waits for it to print `ready`.
    #[track_caller]
    pub fn ready(command: &mut Command) -> Self {
        let mut child = Self::spawn(command);
        assert_eq!(child.read_line(), "ready");
        child
    }

    pub fn pid(&self) -> u32 {
        self.inner.id()
    }

    #[track_caller]
    pub fn send(&mut self, line: &str) {
        let stdin = self.inner.stdin.as_mut().expect("standard input is open");
        if let Err(error) = stdin.write_all(format!("{line}\n").as_bytes()) {
            self.fail(&format!("cannot send {line:?}: {error}"));
        }
    }

    /// Waits for the next line of standard output.
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        let (length, line) = self.wait_for("a line of output", |child| {
            let unread = child.stdout.since(child.consumed);
            let length = unread.iter().position(|&byte| byte == b'\n')?;
            Some((length, String::from_utf8_lossy(&unread[..length]).into_owned()))
        });
        self.consumed += length + 1;
        line
    }

    /// Sends a line, and waits for the line that answers it.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.read_line()
    }

    /// Like [`Child::ask`], for an answer that is a number.
    #[track_caller]
    pub fn ask_number(&mut self, line: &str) -> u64 {
        let answer = self.ask(line);
        answer.parse().unwrap_or_else(|_| panic!("{line:?} was answered by {answer:?}"))
    }

    /// Waits until a whole line of standard error contains `text`, and returns the first such line.
    /// A number at the end of `text` does not match a longer one.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) -> String {
        let digit = |c: char| c.is_ascii_digit();
        let matches = |line: &&str| {
            let cut_short =
                |at| text.ends_with(digit) && line[at + text.len()..].starts_with(digit);
            line.ends_with('\n') && line.match_indices(text).any(|(at, _)| !cut_short(at))
        };
        self.wait_for(&format!("{text:?} on standard error"), |child| {
            Some(child.stderr().split_inclusive('\n').find(matches)?.trim_end().to_owned())
        })
    }

    /// All of standard output so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout.since(0)).into_owned()
    }

    /// All of standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.since(0)).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// Sends a signal such as `libc::SIGINT`, unless the process has ended.
    pub fn signal(&mut self, signal: i32) {
        if self.is_running() {
            // SAFETY: no memory is passed, and an unreaped child's PID cannot have been reused.
            unsafe { libc::kill(self.pid() as i32, signal) };
        }
    }

    /// Closes standard input, which ends a target program, and waits for the process to exit.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        self.inner.stdin = None;
        let status = self.wait_for("its exit", Self::status);
        Finished { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.inner.try_wait().expect("the process is our child")
    }

    /// Polls, and gives up early if the process exits.
    #[track_caller]
    fn wait_for<T>(&mut self, what: &str, mut check: impl FnMut(&mut Self) -> Option<T>) -> T {
        let outcome = poll(|| {
            let status = self.status();
            check(self).map(Ok).or(status.map(Err))
        });
        match outcome {
            Some(Ok(value)) => value,
            Some(Err(status)) => self.fail(&format!("ended ({status}) before {what}")),
            None => self.fail(&format!("timed out waiting for {what}")),
        }
    }

    #[track_caller]
    fn fail(&self, why: &str) -> ! {
        panic!("{}: {why}\n--- stdout\n{}--- stderr\n{}", self.name, self.stdout(), self.stderr())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.inner.kill();
        let _ = self.inner.wait();
        let stderr = self.stderr();
        if std::thread::panicking() && !stderr.is_empty() {
            eprintln!("--- stderr of {}\n{stderr}", self.name);
        }
    }
}

/// Output goes to a nameless file: unlike a pipe, it never blocks the writer.
struct Capture(File);

impl Capture {
    fn new() -> Self {
        Self(tempfile::tempfile().expect("a temporary file"))
    }

    fn sink(&self) -> File {
        self.0.try_clone().expect("a free descriptor")
    }

    fn since(&self, offset: usize) -> Vec<u8> {
        let length = self.0.metadata().expect("an open file").len() as usize;
        let mut bytes = vec![0; length.saturating_sub(offset)];
        self.0.read_exact_at(&mut bytes, offset as u64).expect("captured output");
        bytes
    }
}
