//! Keeps what a Python test runner gathers for itself, such as pytest's records, from failing a gate.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::installed::Installed;
use crate::{
    model::{Frame, Language, Process, Site, Verdict, heap::Type},
    report::suppress,
    verdict,
};

/// In place of a suppression's pattern.
const EXCUSE: &str = "(installed code)";
const DOUBT: &str = "; but it may be the installed runner's own";

/// Does nothing unless an installed package is the process's main program.
pub fn excuse(process: &mut Process, installed: &mut Installed) {
    if !is_run_by_a_package(process) {
        return;
    }
    // A stack that was cut may have lost the user's frames.
    let is_foreign = |site: &Site| {
        site.verdict <= Verdict::Suspect
            && site.stack_complete
            && site.frames.iter().any(is_python)
            && !installed.has_own_frame(process, site)
    };
    let sites = Vec::from_iter(process.sites.iter().map(is_foreign));
    let removed = suppress::remove(process, EXCUSE, &sites);
    if !removed.is_empty() {
        process.trend.filter.get_or_insert_default().suppressed.extend(removed);
    }
    doubt_the_unplaced(process);
    verdict::conclude(process);
}

fn is_python(frame: &Frame) -> bool {
    frame.language == Language::Python
}

pub fn is_run_by_a_package(process: &Process) -> bool {
    let outermost = process.sites.iter().filter(|site| site.stack_complete).filter_map(|site| {
        site.frames.iter().rfind(|frame| is_python(frame) && !frame.is_the_interpreters())
    });
    let (own, others): (Vec<_>, Vec<_>) = outermost.partition(|frame| frame.is_the_users());
    others.len() > own.len()
}

/// Growth with no line is the user's only if its class or its holder is in a module of theirs.
fn doubt_the_unplaced(process: &mut Process) {
    let frames = process.sites.iter().flat_map(|site| site.frames.iter());
    let files =
        frames.filter(|it| is_python(it) && it.is_the_users()).filter_map(|it| it.file.clone());
    let files = FxHashSet::from_iter(files);
    let names =
        FxHashSet::from_iter(files.iter().flat_map(|it| it.trim_end_matches(".py").split('/')));
    let is_here = |module: &str| {
        let paths =
            [format!("{module}.py"), format!("{module}/__init__.py"), format!("src/{module}")];
        !module.is_empty() && !module.contains('/') && paths.iter().any(|it| Path::new(it).exists())
    };
    // The import system hangs its own objects on every module, as `__loader__`.
    let is_own = |name: &String| {
        name.split_once('.').is_some_and(|(module, rest)| {
            !rest.starts_with("__") && (names.contains(module) || is_here(module))
        })
    };
    let is_placed = |kind: &Type| {
        let holders = kind.holders().iter().take(1).map(|it| &it.root);
        !kind.sites.is_empty() || kind.name.iter().chain(holders).any(is_own)
    };
    let Some(heap) = &mut process.heap else { return };
    let types = heap.types.iter_mut().filter(|kind| !is_placed(kind));
    let verdicts = types.map(|kind| (&mut kind.verdict, &mut kind.reason));
    for (verdict, reason) in verdicts.chain([(&mut heap.overall_verdict, &mut heap.reason)]) {
        if *verdict == Verdict::Leaking {
            *verdict = Verdict::Suspect;
            *reason += DOUBT;
        }
    }
}
