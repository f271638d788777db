//! One process's answer.

use super::{basis, finding, largest};
use crate::{
    model::{Cause, Finding, Process, Verdict},
    report::{
        findings,
        text::{
            census, fit,
            form::{Form, Presence},
            head, memory,
            next::{self, Running},
            style::{Style, counted, say},
            symbols,
        },
    },
};

pub const MOST_FINDINGS: usize = 3;

pub fn is_grave(process: &Process) -> bool {
    process.trend.verdict <= Verdict::Suspect
}

/// With at most `most` findings.
pub fn render(process: &Process, most: usize, form: Form) -> String {
    let (style, all) = (Style { colour: form.colour }, findings::of(process));
    let mut out = String::new();
    head::write(&mut out, process, style);
    write_findings(&mut out, Vec::from_iter(all.iter().map(|it| (it, process))), most, style);
    if let Some(heap) = process.heap.as_ref().filter(|_| process.cause == Some(Cause::Allocator)) {
        census::kept(&mut out, process, heap, style);
    }
    if all.is_empty() {
        largest::write(&mut out, process, style);
    }
    let (limit, seconds) = (process.memory.memory_limit.as_ref(), memory::time_to_limit(process));
    memory::write_outlook(&mut out, limit, seconds.filter(|_| is_grave(process)), style);
    say!(out);
    basis::write(&mut out, process, style);
    symbols::hint(&mut out, &process.trend.groups);
    let mut out = fit::folded(&out);
    let running = Running::process(process).filter(|_| form.presence != Presence::Ending);
    let next = next::of(process, all.first(), running);
    next.inspect(|next| next.write(&mut out, form.presence, style));
    out
}

pub fn write_findings(out: &mut String, all: Vec<(&Finding, &Process)>, most: usize, style: Style) {
    for (nth, (finding, process)) in all.iter().take(most).enumerate() {
        // A suspect must not crowd a proven leak off the screen.
        match finding.verdict == all[0].0.verdict {
            true => finding::write(out, process, finding, nth == 0, style),
            false => finding::write_head(out, finding, style),
        }
    }
    if let Some(more @ 1..) = all.len().checked_sub(most) {
        say!(out, "\n  and {}", counted(more as u64, "more finding"));
    }
}
