//! What a census says first: the types that grow, or what keeps free memory resident.

use super::holders;
use crate::{
    model::{
        Cause, Process, Verdict,
        heap::{Heap, Type},
    },
    report::text::style::{Style, clipped, counted, say, size, sparkline},
    units::{self, printable},
};

const MOST_FINDINGS: usize = 5;

pub fn findings(out: &mut String, process: &Process, heap: &Heap, style: Style) {
    let growing = heap.types.iter().filter(|kind| kind.verdict <= Verdict::Suspect);
    growing.clone().take(MOST_FINDINGS).for_each(|kind| {
        finding(out, heap, kind, style);
        holders::summary(process, kind).iter().for_each(|line| say!(out, "           {line}"));
    });
    if let Some(more @ 1..) = growing.count().checked_sub(MOST_FINDINGS) {
        say!(out, "\n  and {}, in the table below", counted(more as u64, "more type"));
    }
    if heap.overall_verdict <= Verdict::Suspect {
        overall(out, heap, style);
    }
    if process.cause == Some(Cause::Allocator) {
        kept(out, heap, style);
    }
}

fn finding(out: &mut String, heap: &Heap, kind: &Type, style: Style) {
    let verdict = style.verdict(kind.verdict, kind.verdict.as_str());
    say!(out, "\n  {verdict}  {}", style.bold(&clipped(&kind.label(), 160)));
    let (value, error) = (kind.growth_bytes_per_second, kind.growth_uncertainty_bytes_per_second);
    let growth = match kind.growth_objects_per_second {
        _ if value <= 0.0 => String::new(),
        ..0.05 => format!("{}; ", units::growth(value, error, kind.growth_is_lower_bound)),
        blocks => format!(
            "{}, {blocks:.1} blocks/s; ",
            units::growth(value, error, kind.growth_is_lower_bound)
        ),
    };
    let course = sparkline(&heap.series_seconds, &kind.live_bytes_series).unwrap_or_default();
    let (bytes, blocks) = (size(kind.live_bytes), counted(kind.live_objects, "block"));
    say!(out, "           {growth}{bytes} live in {blocks}  {course}");
    say!(out, "           {}", clipped(&kind.reason, 300));
}

fn overall(out: &mut String, heap: &Heap, style: Style) {
    let verdict = style.verdict(heap.overall_verdict, heap.overall_verdict.as_str());
    let others = heap.types.iter().any(|kind| kind.verdict == Verdict::Leaking);
    let title = if others { "the other types, taken together" } else { "the heap as a whole" };
    let (value, error) =
        (heap.overall_growth_bytes_per_second, heap.overall_growth_uncertainty_bytes_per_second);
    say!(out, "\n  {verdict}  {}", style.bold(title));
    say!(out, "           {}", units::growth(value, error, heap.overall_growth_is_lower_bound));
    say!(out, "           {}", clipped(&heap.reason, 300));
}

fn kept(out: &mut String, heap: &Heap, style: Style) {
    for (nth, pin) in heap.pinned_by.iter().enumerate() {
        let (blocks, bytes) = (counted(pin.objects, "block"), size(pin.free_resident_bytes));
        let title = if nth == 0 { "\nPinned by:" } else { "          " };
        say!(
            out,
            "{title} {}: {blocks} beside {bytes} that is free",
            style.bold(&clipped(&pin.name, 160))
        );
    }
    if let Some(remedy) = &heap.remedy {
        say!(
            out,
            "{}Remedy:    {}",
            if heap.pinned_by.is_empty() { "\n" } else { "" },
            printable(remedy)
        );
    }
}
