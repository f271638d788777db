//! Running the `memleak` binary, and its `trace` command.

use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::{Child, Report};

/// `$MEMLEAK_BIN`, or else the binary that was built with this test or benchmark.
pub fn memleak_path() -> PathBuf {
    if let Some(path) = std::env::var_os("MEMLEAK_BIN") {
        return path.into();
    }
    let own = std::env::current_exe().expect("this executable's path");
    // Tests are built into `deps`, one level below the binaries.
    let mut places = own.ancestors().skip(1).take(2).map(|folder| folder.join("memleak"));
    places.find(|path| path.is_file()).expect("no memleak binary: run `cargo build` first")
}

/// A command that runs `memleak` with these arguments.
pub fn memleak(args: &[&str]) -> Command {
    let mut command = Command::new(memleak_path());
    command.args(args);
    command
}

/// A running `memleak trace` that will write a JSON report.
pub struct Trace {
    /// memleak itself. After [`Trace::launch`], its input and output are also the command's.
    pub child: Child,
    folder: TempDir,
}

impl Trace {
    /// Runs `memleak trace -p PID OPTIONS`, and waits until the probes are live.
    #[track_caller]
    pub fn attach(pid: u32, options: &[&str]) -> Self {
        Self::attach_with(pid, options, &[])
    }

    /// Like [`Trace::attach`], with more variables in memleak's environment.
    #[track_caller]
    pub fn attach_with(pid: u32, options: &[&str], env: &[(&str, &str)]) -> Self {
        let mut trace = Self::start(|command| {
            command.args(["-p", &pid.to_string()]).args(options).envs(env.iter().copied());
        });
        trace.child.wait_for_stderr(&format!("attached to {pid}"));
        trace
    }

    /// Runs `memleak trace OPTIONS -- TARGET`, without waiting. Both get the target's variables.
    #[track_caller]
    pub fn launch(options: &[&str], target: &Command) -> Self {
        Self::start(|command| {
            command.args(options).arg("--").arg(target.get_program()).args(target.get_args());
            command.envs(target.get_envs().filter_map(|(name, value)| Some((name, value?))));
        })
    }

    /// Runs `memleak trace` with whatever `configure` adds, without waiting.
    #[track_caller]
    pub fn start(configure: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut command = memleak(&["trace", "--format", "json", "--output"]);
        configure(command.arg(folder.path().join("report.json")));
        Self { child: Child::spawn(&mut command), folder }
    }

    /// Presses Ctrl-C, and reads the report.
    #[track_caller]
    pub fn stop(mut self) -> Report {
        self.child.signal(libc::SIGINT);
        self.finish()
    }

    /// Closes standard input, waits for memleak to exit with status 0, and reads the report.
    #[track_caller]
    pub fn finish(mut self) -> Report {
        self.child.finish().success();
        self.report()
    }

    /// The report of a trace that has ended.
    #[track_caller]
    pub fn report(&self) -> Report {
        Report::parse(&std::fs::read_to_string(self.report_path()).expect("a report file"))
    }

    pub fn report_path(&self) -> PathBuf {
        self.folder.path().join("report.json")
    }
}
