//! What a scan found of the types.

use std::cmp::Reverse;

use crate::{
    model::{
        Process, Verdict,
        heap::{Heap, Type},
    },
    report::{
        holders,
        text::style::{Style, clipped, say},
    },
};

/// The types that are shown with a verdict, with a loss, and for their size.
const MOST_OF_EACH: usize = 5;

/// The first line of each kind, for a finding.
pub fn summary(process: &Process, kind: &Type) -> Vec<String> {
    let lines = holders::kind(process, kind);
    if !kind.holders().is_empty() {
        return lines.into_iter().take(usize::from(kind.main_holder().is_some())).collect();
    }
    let matters = |title: &str| {
        title == "lost" && kind.scan.lost_bytes() > 0
            || ["held", "path"].contains(&title) && kind.scan.lost_bytes() < kind.live_bytes / 2
    };
    let first = |line: &String| matters(line.split(' ').next().unwrap_or_default());
    lines.into_iter().filter(first).collect()
}

pub fn write(out: &mut String, process: &Process, heap: &Heap, style: Style) {
    // A runtime's holders that have little of a type say nothing of it.
    let says_much = |it: &&Type| it.holders().is_empty() || it.main_holder().is_some();
    let scanned = || {
        heap.types
            .iter()
            .filter(|it| it.scan.held_by.is_some() && it.part_of.is_none())
            .filter(says_much)
    };
    let mut shown: Vec<_> =
        scanned().filter(|it| it.verdict <= Verdict::Suspect).take(MOST_OF_EACH).collect();
    let measures: [fn(&Type) -> u64; 2] =
        [|kind| kind.scan.unreachable_bytes.unwrap_or(0), |kind| kind.live_bytes];
    // Beside a trace's sites, size alone is no reason.
    for measure in &measures[..if process.census_only { 2 } else { 1 }] {
        let mut ranked: Vec<_> = scanned().filter(|kind| measure(kind) > 0).collect();
        ranked.sort_by_key(|kind| Reverse(measure(kind)));
        ranked.truncate(MOST_OF_EACH);
        ranked.retain(|kind| shown.iter().all(|it| it.id != kind.id));
        shown.extend(ranked);
    }
    for kind in shown {
        say!(out, "\n{}", style.bold(&clipped(&kind.title(), 160)));
        holders::kind(process, kind).iter().for_each(|line| say!(out, "  {line}"));
    }
}
