//! What the tests of the served page share.

use std::process::Command;

use memleak_tests::{Child, Daemon, Program};
use tempfile::TempDir;

use crate::browser::Browser;

pub const QUICK: [&str; 3] = ["--exact", "--interval", "250ms"];

/// A process of this name that leaks in `take_order`.
pub fn leaker(folder: &TempDir, name: &str) -> Child {
    let program = folder.path().join(name);
    std::os::unix::fs::symlink(Program::new("ui/mortal.c").build(), &program).unwrap();
    Child::ready(&mut Command::new(program))
}

/// A daemon that traces these processes, and its page with every card: the browser may be growing too.
pub fn trace(targets: &[&Child]) -> (Daemon, Browser) {
    let daemon = Daemon::start(&QUICK);
    for target in targets {
        daemon.client(&["attach", &target.pid().to_string()]);
    }
    let browser = Browser::open(&format!("http://{}/#findings=all", daemon.address));
    (daemon, browser)
}
