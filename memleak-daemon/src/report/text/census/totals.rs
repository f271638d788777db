//! The heap's totals, and what they rest on.

use crate::{
    model::{Ended, Process, heap::Heap, trend::span},
    report::text::{
        memory::time_to_limit,
        style::{counted, rate, say, size},
    },
    units::printable,
};

pub fn write(out: &mut String, process: &Process, heap: &Heap) {
    let names: Vec<_> = heap.allocators.iter().map(|it| printable(&it.name)).collect();
    let until = match process.ended {
        Some(Ended::Signal) => ", until told to stop",
        Some(Ended::Exit | Ended::Exec | Ended::Oom) => ", until its end",
        _ => "",
    };
    let until = if process.census_only { until } else { "" };
    let taken = match (heap.censuses, &process.core_file) {
        (_, Some(file)) => format!("of the core file {}", printable(file)),
        (0 | 1, _) => format!("one, in {}", span(heap.census_seconds)),
        (count, _) => {
            let (time, each) = (span(process.duration_seconds), span(heap.census_seconds));
            format!("{count} in {time}, of {each} each")
        }
    };
    say!(out, "Census:    {taken}{until}; allocator: {}", names.join(", "));
    let about = if heap.exact { "" } else { "about " };
    let growth = heap.growth_bytes_per_second;
    let growth =
        growth.map(|it| format!("; {}", rate(it, heap.growth_uncertainty_bytes_per_second)));
    let (bytes, blocks) = (size(heap.used_bytes), counted(heap.used_objects, "block"));
    say!(out, "In use:    {about}{bytes} in {blocks}{}", growth.unwrap_or_default());
    let (free, resident) = (size(heap.free_bytes), size(heap.free_resident_bytes));
    let about = if process.core_file.is_some() { "about " } else { "" };
    say!(out, "Free:      {free}, of which {about}{resident} is resident");
    if process.census_only {
        whole_process(out, process);
    }
    filtered(out, process, heap);
}

fn whole_process(out: &mut String, process: &Process) {
    if let Some(last) = process.memory.resident_series.last() {
        let growth = process.memory.resident_growth_bytes_per_second.filter(|&it| it != 0.0);
        let growth = growth.map(|it| format!("; {}", rate(it, None))).unwrap_or_default();
        say!(out, "Resident:  {} in the whole process{growth}", size(last.resident.bytes()));
    }
    if let Some(seconds) = time_to_limit(process) {
        say!(out, "           At this rate it meets its limit in about {}.", span(seconds));
    }
}

pub fn filtered(out: &mut String, process: &Process, heap: &Heap) {
    let Some(filter) = &process.trend.filter else { return };
    if let Some(age) = filter.min_age_seconds {
        say!(out, "Filter:    the types count only blocks at least {} old", span(age));
    }
    if heap.omitted.types > 0 {
        let (types, bytes) = (counted(heap.omitted.types, "type"), size(heap.omitted.live_bytes));
        let leaking = match heap.omitted.leaking_types {
            0 => String::new(),
            count => format!(", {count} of them leaking"),
        };
        say!(out, "Filter:    --top or --cutoff left out {types} with {bytes} live{leaking}");
    }
    for used in filter.suppressed.iter().filter(|used| used.types > 0) {
        let (types, bytes) = (counted(used.types, "type"), size(used.type_bytes));
        let pattern = printable(&used.pattern);
        say!(out, "Filter:    leak:{pattern} suppressed {types} with {bytes} live");
    }
}
