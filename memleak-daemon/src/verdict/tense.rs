//! The words of a headline that depend on whether its program still runs.

use crate::model::Process;

pub fn tense(process: &Process, present: &'static str, past: &'static str) -> &'static str {
    if process.has_exited() { past } else { present }
}

pub fn grows(process: &Process) -> &'static str {
    tense(process, "grows", "grew")
}

/// A last sentence, which only a running program lets one follow.
pub fn advice(process: &Process, sentence: &str) -> String {
    if process.is_live() { format!(". {sentence}") } else { String::new() }
}
