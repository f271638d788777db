//! Notes on standard error and, on a terminal, a line that shows a command's progress.

use std::io::{IsTerminal, Write, stderr};

const ERASE: &str = "\r\x1b[K";

pub(super) struct Progress {
    enabled: bool,
    drawn: bool,
}

impl Progress {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { enabled: stderr().is_terminal() && !is_dumb, drawn: false }
    }

    pub fn say(&mut self, line: &str) {
        self.erase();
        let _ = stderr().write_all(format!("{line}\n").as_bytes());
    }

    pub fn draw(&mut self, line: impl FnOnce() -> String) {
        if !self.enabled {
            return;
        }
        let line = line();
        // Wrapping is off meanwhile, so that a narrow terminal keeps it to one line.
        let _ = stderr().write_all(format!("{ERASE}\x1b[?7l{line}\x1b[?7h").as_bytes());
        self.drawn = true;
    }

    pub fn disable(&mut self) {
        self.erase();
        self.enabled = false;
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.drawn) {
            let _ = stderr().write_all(ERASE.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}
