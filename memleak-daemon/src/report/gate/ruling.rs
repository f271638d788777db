//! What a gate is asked, and what it answers.

use crate::model::Process;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    /// A site or a type that keeps growing
    Leaking,
    /// Blocks that nothing points to; needs a scan
    Unreachable,
}

/// Its text is not yet safe for a terminal.
#[derive(Default)]
pub struct Ruling {
    pub fails: bool,
    /// What it found, and why anything doubtful passes.
    pub notes: Vec<String>,
    /// Why it could not tell, with the remedy.
    pub blind: Option<String>,
}

impl Ruling {
    pub(super) fn note(&mut self, process: &Process, text: &str) {
        self.notes.push(format!("{} (pid {}) {text}", process.comm, process.pid));
    }

    pub(super) fn fail(&mut self, process: &Process, text: &str) {
        self.fails = true;
        self.note(process, text);
    }
}
