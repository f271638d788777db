//! What the daemon's tests share.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use memleak_tests::{
    Child, Daemon, Program, Report, daemon_command, http_get, memleak, memleak_path, run,
};
pub use memleak_tests::{NOBODY, port_of};
use serde_json::Value;
use tempfile::TempDir;

pub fn service() -> Program {
    Program::new("daemon/service.c")
}

/// For use inside a PID namespace. It spares the test itself, which grows as it starts the others.
pub fn auto(options: &[&str]) -> Daemon {
    let usual = ["--auto", "--interval", "200ms", "--exclude-name", "^daemon-"];
    Daemon::start(&[&usual, options].concat())
}

/// The kernel leaves this mapping in any process that has hit a probe.
pub fn is_probed(process: &Child) -> bool {
    fs::read_to_string(format!("/proc/{}/maps", process.pid())).unwrap().contains("[uprobes")
}

pub fn deployed(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(file)
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn json(daemon: &Daemon, args: &[&str]) -> Value {
    serde_json::from_str(&daemon.client(&[args, &["--format", "json"]].concat()).stdout).unwrap()
}

pub fn report(daemon: &Daemon, pid: u32) -> Report {
    Report::parse(&daemon.client(&["report", &pid.to_string(), "--format", "json"]).stdout)
}

/// A process's entry at /api/v1/processes, or null.
pub fn listed(port: u16, pid: u32) -> Value {
    let listing: Value = serde_json::from_slice(&http_get(port, "/api/v1/processes").body).unwrap();
    let mut processes = listing["processes"].as_array().unwrap().iter();
    processes.find(|process| process["pid"] == pid).cloned().unwrap_or_default()
}

/// The values of the series named `name` whose labels contain all of `labels`.
pub fn series(scrape: &str, name: &str, labels: &[&str]) -> Vec<f64> {
    let wanted = |line: &&str| {
        line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|it| line.contains(it))
    };
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse().unwrap();
    scrape.lines().filter(wanted).map(value).collect()
}

pub fn pid_label(child: &Child) -> String {
    format!("pid=\"{}\"", child.pid())
}

pub fn check_with_promtool(scrape: &str) {
    let mut promtool = Child::spawn(Command::new("promtool").args(["check", "metrics"]));
    promtool.send(scrape);
    promtool.finish().success();
}

/// A socket and a state folder that outlast any one daemon.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One that another user can enter, with a copy of memleak that they can run.
    pub fn of_nobody() -> Self {
        let home = Self::new();
        // Written by another process, since a descriptor inherited from here would make it busy.
        run(Command::new("install").arg(memleak_path()).arg(home.path("binary"))).success();
        std::os::unix::fs::chown(home.path(""), Some(NOBODY), None).unwrap();
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> String {
        fs::write(self.path(name), content).unwrap();
        text(&self.path(name)).to_owned()
    }

    pub fn client(&self, args: &[&str]) -> Command {
        let mut command = memleak(args);
        command.arg("--socket").arg(self.path("socket"));
        command
    }

    pub fn daemon(&self, options: &[&str]) -> Command {
        let mut command = daemon_command(&self.path("socket"), &self.path("state"));
        command.args(options);
        command
    }

    pub fn start(&self, options: &[&str]) -> (Child, u16) {
        let mut daemon = Child::spawn(&mut self.daemon(options));
        let port = port_of(&mut daemon);
        (daemon, port)
    }

    /// Oldest first.
    pub fn saved(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("state")).unwrap().map(|file| file.unwrap().path());
        let mut reports: Vec<_> = files.filter(|path| text(path).ends_with(".json")).collect();
        reports.sort();
        reports
    }
}

pub fn show(path: &Path) -> Report {
    Report::parse(&run(&mut memleak(&["show", text(path), "--format", "json"])).success().stdout)
}
