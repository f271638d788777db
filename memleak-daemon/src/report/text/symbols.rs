//! The hint at debug symbols, for findings that lack a name or a line.

use super::style::{clipped, say};
use crate::model::{Frame, Language, Verdict, trend::Group};

/// Only so many findings are looked at.
const MOST: usize = 3;

pub fn hint(out: &mut String, groups: &[Group]) {
    let findings = groups.iter().filter(|it| it.verdict <= Verdict::Suspect).take(MOST);
    let lacks = |frame: &&Frame| frame.language == Language::Native && frame.line.is_none();
    let mut bare = findings.map(|group| &group.frame).filter(lacks);
    let Some((frame, module)) = bare.find_map(|it| Some((it, it.module.as_ref()?))) else { return };
    say!(
        out,
        "Symbols:   `{}` has no {}. Install its debug symbols, or build it with -g. `trace` and \
         `show` also look in --debug-dir DIR, and ask the debuginfod servers in DEBUGINFOD_URLS.",
        clipped(module, 40),
        if frame.function.is_none() { "function names" } else { "line numbers" }
    );
}
