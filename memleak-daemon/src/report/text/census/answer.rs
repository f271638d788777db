//! What a census says first: the types that grow, or what keeps free memory resident.

use super::holders;
use crate::{
    model::{
        Cause, Process, Verdict,
        heap::{Heap, Type},
        trend::Group,
    },
    report::{
        findings::{rest_stands_alone, stands_alone},
        text::style::{Style, clipped, counted, say, size, sparkline},
    },
    units::{self, printable},
};

const MOST_FINDINGS: usize = 5;
const MOST_TYPES: usize = 3;
/// A smaller part in a type is not worth a line.
const LEAST_SHARE: f64 = 0.05;

pub fn findings(out: &mut String, process: &Process, heap: &Heap, style: Style) {
    let growing = heap.types.iter().filter(|kind| stands_alone(process, heap, kind));
    growing.clone().take(MOST_FINDINGS).for_each(|kind| {
        finding(out, heap, kind, style);
        let lines = holders::summary(process, kind).into_iter().chain(parts(heap, kind));
        lines.for_each(|line| say!(out, "           {line}"));
    });
    if let Some(more @ 1..) = growing.count().checked_sub(MOST_FINDINGS) {
        say!(out, "\n  and {}, in the table below", counted(more as u64, "more type"));
    }
    if rest_stands_alone(process, heap) {
        overall(out, heap, style);
    }
    if process.cause == Some(Cause::Allocator) {
        kept(out, process, heap, style);
    }
}

/// The types of a finding that has its line, with what the census and the scan know of them.
pub fn types_of(out: &mut String, process: &Process, group: &Group) {
    let Some(heap) = &process.heap else { return };
    let credited = heap.types.iter().filter(|kind| !heap.lists_whole_of(kind)).filter_map(|kind| {
        Some((
            kind,
            group.types.iter().find(|it| it.type_id == kind.id && it.share >= LEAST_SHARE)?,
        ))
    });
    for (kind, credit) in credited.clone().take(MOST_TYPES) {
        let (bytes, blocks) = (size(kind.live_bytes), counted(kind.live_objects, "block"));
        let pace = match kind.growth_objects_per_second {
            ..0.05 => String::new(),
            blocks => format!("{blocks:.1} more a second; "),
        };
        let share = match credit.share {
            0.9.. => String::new(),
            share => format!(", and this is about {:.0}% of its growth", 100.0 * share),
        };
        let label = clipped(&title(kind), 160);
        say!(out, "  type     {label}: {pace}{bytes} live in {blocks}{share}");
        if credit.estimated_earlier_bytes > 0 {
            let bytes = size(credit.estimated_earlier_bytes);
            say!(
                out,
                "           up to {bytes} from before attaching may be from here too; that is an estimate"
            );
        }
        let lines = holders::summary(process, kind).into_iter().chain(parts(heap, kind));
        lines.for_each(|line| say!(out, "  {line}"));
    }
    if let Some(more @ 1..) = credited.count().checked_sub(MOST_TYPES) {
        say!(out, "           and {}, in the table below", counted(more as u64, "more type"));
    }
}

/// A runtime's holder gets a line of its own.
fn title(kind: &Type) -> String {
    if kind.main_holder().is_some() { kind.title() } else { kind.label() }
}

/// What grows along with a class.
pub fn parts(heap: &Heap, whole: &Type) -> Option<String> {
    let parts = heap.types.iter().filter(|kind| kind.part_of.as_ref() == Some(&whole.id));
    let mut parts =
        Vec::from_iter(parts.map(|it| (clipped(&it.title(), 60), it.growth_bytes_per_second)));
    let rest = heap.overall_part_of.as_ref().filter(|&id| *id == whole.id);
    parts.extend(rest.map(|_| ("other blocks".to_owned(), heap.overall_growth_bytes_per_second)));
    let rate = units::rate(parts.iter().map(|part| part.1).sum(), None);
    let mut names = Vec::from_iter(parts.into_iter().map(|part| part.0));
    let more = names.split_off(names.len().min(MOST_FINDINGS)).len() as u64;
    names.extend((more > 0).then(|| counted(more, "more type")));
    (!names.is_empty()).then(|| format!("with     {}: about {rate}", names.join(", ")))
}

fn finding(out: &mut String, heap: &Heap, kind: &Type, style: Style) {
    let verdict = style.verdict(kind.verdict, kind.verdict.as_str());
    say!(out, "\n  {verdict}  {}", style.bold(&clipped(&title(kind), 160)));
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

/// What keeps free memory resident and, while the process runs, how to get it back.
pub fn kept(out: &mut String, process: &Process, heap: &Heap, style: Style) {
    for (nth, pin) in heap.pinned_by.iter().enumerate() {
        let (blocks, bytes) = (counted(pin.objects, "block"), size(pin.free_resident_bytes));
        let title = if nth == 0 { "\nPinned by:" } else { "          " };
        say!(
            out,
            "{title} {}: {blocks} beside {bytes} that is free",
            style.bold(&clipped(&pin.name, 160))
        );
    }
    if let Some(remedy) = heap.remedy.as_ref().filter(|_| process.is_live()) {
        say!(
            out,
            "{}Remedy:    {}",
            if heap.pinned_by.is_empty() { "\n" } else { "" },
            printable(remedy)
        );
    }
}
