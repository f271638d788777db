//! What the answer rests on, and all that could make it wrong.

use crate::{
    model::{Ended, Mode, Process, fate::date, heap::Heap, trend::span},
    report::{
        holders,
        text::{
            answer, census,
            style::{Style, clipped, say, size},
        },
    },
};

const MOST_WARNINGS: usize = 12;
const MOST_CAUSES: usize = 3;

pub fn write(out: &mut String, process: &Process, style: Style) {
    if !process.census_only {
        traced(out, process);
    }
    process.heap.as_ref().inspect(|heap| counted_heap(out, process, heap));
    answer::sight(out, process);
    unexplained(out, process);
    scanned(out, process);
    process.trend.filter.as_ref().inspect(|filter| answer::filtered(out, filter));
    process.heap.as_ref().inspect(|heap| census::filtered(out, process, heap));
    let warnings = answer::losses(process).into_iter().chain(process.warnings.iter().cloned());
    warn(out, &Vec::from_iter(warnings), MOST_WARNINGS, style);
}

pub fn warn(out: &mut String, warnings: &[String], most: usize, style: Style) {
    for warning in warnings.iter().take(most) {
        say!(out, "{}", style.warning(&clipped(warning, 600)));
    }
    if let Some(more @ 1..) = warnings.len().checked_sub(most) {
        say!(out, "{}", style.warning(&format!("and {more} more, which --format json lists")));
    }
}

/// When watching stopped, unless the headline has said so.
fn until(process: &Process) -> String {
    let when = process.seen_until();
    match process.ended {
        None if !process.has_exited() => " so far".to_owned(),
        Some(Ended::Error) => ", until it could not go on".to_owned(),
        _ if process.has_exited() || when <= 0.0 => String::new(),
        _ => format!(", until {}", date(when)),
    }
}

fn traced(out: &mut String, process: &Process) {
    let from = if process.from_start { " from its start" } else { "" };
    let (time, cost) = (span(process.duration_seconds), process.overhead.ratio * 100.0);
    let estimates = if process.mode == Mode::Exact { "" } else { ", so figures are estimates" };
    let (until, mode) = (until(process), process.mode);
    say!(out, "Traced:    {time}{from}{until}; {mode} mode{estimates}; overhead about {cost:.2}%");
    if !process.from_start && process.heap.is_none() {
        say!(out, "           Memory from before attaching is not counted.");
    }
}

fn counted_heap(out: &mut String, process: &Process, heap: &Heap) {
    let about = if heap.exact { "" } else { "about " };
    let taken = match (heap.censuses, &process.core_file) {
        (_, Some(file)) => format!(", in the core file {}", clipped(file, 200)),
        _ if !process.census_only => String::new(),
        (0 | 1, _) => ", by one census".to_owned(),
        (count, _) => {
            format!("; {count} censuses in {}{}", span(process.duration_seconds), until(process))
        }
    };
    say!(out, "Heap:      {about}{} in use{taken}", size(heap.used_bytes));
}

fn unexplained(out: &mut String, process: &Process) {
    let Some(parts) = &process.memory.reconciliation else { return };
    if process.trend.unexplained_growth.is_some() && parts.unexplained_bytes > 0 {
        let bytes = size(parts.unexplained_bytes.unsigned_abs());
        say!(out, "Resident:  grew by {bytes} more than the traced memory did");
        for cause in parts.likely_causes.iter().take(MOST_CAUSES) {
            say!(out, "           - {}", clipped(cause, 200));
        }
    }
}

fn scanned(out: &mut String, process: &Process) {
    let Some(scan) = &process.scan.summary else { return };
    let swapped = (scan.swapped_bytes > 0)
        .then(|| format!("; {} in swap was not read", size(scan.swapped_bytes)));
    let (outcome, swapped) = (holders::outcome(process, scan), swapped.unwrap_or_default());
    say!(out, "Scan:      {outcome}{swapped}. --full says what a scan can miss.");
}
