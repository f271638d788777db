//! Memory as the kernel counts it: the output of `memleak map`, and a trace's reconciliation.

use super::style::{Style, change, counted, percent, rate, say, size, table};
use crate::{
    model::{
        Process, Verdict,
        memory::{Category, Limit, LimitSource, MemoryMap, Usage},
        trend::span,
    },
    units::printable,
};

pub fn render_map(map: &MemoryMap, colour: bool) -> String {
    let style = Style { colour };
    let mut out = String::new();
    let name = format!("{} (pid {})", printable(&map.comm), map.pid);
    say!(out, "{}, {}\n", style.bold(&name), counted(map.threads, "thread"));
    let row = |title: String, usages: &[Usage]| {
        let sum = |figure: fn(&Usage) -> u64| size(usages.iter().map(figure).sum());
        let (reserved, committed) = (sum(|u| u.reserved_bytes), sum(|u| u.committed_bytes));
        vec![title, reserved, committed, sum(|u| u.resident_bytes), sum(|u| u.swap_bytes)]
    };
    let title = |usage: &Usage| match usage.category {
        Category::ThreadStacks => format!("{} ({})", usage.category.title(), usage.count),
        other => other.title().to_owned(),
    };
    let mut rows: Vec<_> =
        map.categories.iter().map(|usage| row(title(usage), &[*usage])).collect();
    rows.push(row("total".to_owned(), &map.categories));
    let lines = table(&["<category", "reserved", "committed", "resident", "swap"], &rows);
    say!(out, "{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
    map.runtime.as_ref().inspect(|runtime| super::runtime::write(&mut out, runtime, style));
    if let Some(limit) = &map.memory_limit {
        say!(out, "\nLimit: {}", describe(limit));
    }
    let stacks = Usage::of(Category::ThreadStacks, &map.categories).count;
    if stacks > map.threads + SPARE_STACKS {
        let spare = stacks - map.threads;
        say!(
            out,
            "{spare} stacks have no thread: threads that ended and were never joined, or coroutines."
        );
    }
    out
}

/// glibc keeps a few stacks for reuse.
const SPARE_STACKS: u64 = 8;

fn describe(limit: &Limit) -> String {
    let cgroup = printable(limit.cgroup.as_deref().unwrap_or("/"));
    let source = match limit.source {
        LimitSource::CgroupV1 => format!("cgroup v1 {cgroup}"),
        LimitSource::CgroupV2 => format!("cgroup v2 {cgroup}"),
        LimitSource::Machine => "the machine's RAM".to_owned(),
    };
    let used = percent(limit.used_bytes as f64, limit.limit_bytes as f64);
    format!("{} ({source}), {used} in use", size(limit.limit_bytes))
}

/// The end of a finding: when the limit will be reached, at this rate.
pub(super) fn write_outlook(
    out: &mut String,
    limit: Option<&Limit>,
    seconds: Option<f64>,
    style: Style,
) {
    if let Some(seconds) = seconds {
        let limit = limit.map(|limit| format!(": {}", describe(limit))).unwrap_or_default();
        say!(out, "\n  limit    reached in about {}{limit}", style.bold(&span(seconds)));
    }
}

/// A process that is gone will meet no limit.
pub(super) fn time_to_limit(process: &Process) -> Option<f64> {
    process.memory.time_to_limit_seconds.filter(|_| !process.has_exited())
}

/// For a process that grows, and still runs under a cgroup's limit.
pub(super) fn write_outlook_of(out: &mut String, process: &Process, style: Style) {
    let seconds = time_to_limit(process).filter(|_| has_outlook(process));
    write_outlook(out, process.memory.memory_limit.as_ref(), seconds, style);
}

fn has_outlook(process: &Process) -> bool {
    let in_cgroup =
        process.memory.memory_limit.as_ref().is_some_and(|limit| limit.cgroup.is_some());
    in_cgroup && process.trend.verdict <= Verdict::Suspect
}

pub(super) fn write_trace(out: &mut String, process: &Process, style: Style) {
    let memory = &process.memory;
    if let (Some(parts), Some(last)) = (&memory.reconciliation, memory.resident_series.last()) {
        let growth = memory.resident_growth_bytes_per_second.filter(|&growth| growth != 0.0);
        say!(
            out,
            "\nResident:  {} at first, {} at last{}",
            size(parts.initial_resident_bytes),
            size(last.resident.bytes()),
            growth.map(|growth| format!("; {}", rate(growth, None))).unwrap_or_default()
        );
        say!(
            out,
            "           Of the change of {}: {} traced heap, {} traced mappings, {} unexplained",
            change(parts.resident_growth_bytes as f64),
            change(parts.traced_heap_bytes as f64),
            change(parts.traced_mapping_bytes as f64),
            change(parts.unexplained_bytes as f64)
        );
        for cause in &parts.likely_causes {
            say!(out, "           - {}", printable(cause));
        }
    }
    let seconds = time_to_limit(process).filter(|_| !has_outlook(process));
    if let Some((limit, seconds)) = memory.memory_limit.as_ref().zip(seconds) {
        say!(out, "Limit:     {}", describe(limit));
        say!(out, "           At this rate it is reached in about {}.", style.bold(&span(seconds)));
    }
}
