//! Says in one line what a census makes of a process.

use super::{read::FEWEST_CENSUSES, rollup::leads, runtime};
use crate::{
    model::{Cause, Language, Process, Verdict, heap::Heap, runtime::Use, trend::span},
    units::{self, counted},
    verdict::{
        tense::{advice, grows, tense},
        warming::RESIDENT,
    },
};

/// A label is cut to this many characters, as a template's name may fill a screen.
const LONGEST_LABEL: usize = 160;
/// A leak is told from chance at about this many times the uncertainty of its type's rate.
const VISIBLE: f64 = 2.0;

/// `None` if the sites have more to say. It is not yet safe for a terminal.
pub fn headline(process: &Process) -> Option<String> {
    let trend = &process.trend;
    let (verdict, unexplained) = (trend.verdict, trend.unexplained_growth);
    let (grows, is) = (grows(process), tense(process, "is", "was"));
    let Some(heap) = &process.heap else {
        return process.census_only.then(|| match unexplained {
            Some(growth) => {
                let rate = units::rate(growth.resident_bytes_per_second, None);
                format!("{verdict}; resident memory {grows} at about {rate}, but its heap could not be read")
            }
            None => "unknown; its heap could not be read".to_owned(),
        });
    };
    if let Some(headline) = runtime::headline(process) {
        return Some(headline);
    }
    let is_kept = process.cause == Some(Cause::Allocator);
    if !leads(process) && !is_kept {
        return None;
    }
    let kept = format!(
        "the allocator {} {} that {is} free",
        tense(process, "keeps", "kept"),
        size(heap.free_resident_bytes)
    );
    Some(match (verdict, unexplained) {
        (Verdict::Suspect, Some(growth)) => {
            let place = match process.cause {
                Some(Cause::Allocator) => format!("because {kept}"),
                Some(Cause::Leak) => format!("in the heap, though no type {grows} steadily"),
                Some(Cause::Threads) => "in threads' stacks".to_owned(),
                _ => "outside the heap, or in blocks that are being filled".to_owned(),
            };
            let rate = units::rate(growth.resident_bytes_per_second, None);
            format!("suspect; resident memory {grows} at about {rate}, {place}")
        }
        (Verdict::Leaking | Verdict::Suspect, _) => growing(process, heap),
        _ if is_kept && heap.censuses < 2 => format!("resident memory {is} up because {kept}"),
        _ if is_kept => format!("{verdict}; resident memory {is} up because {kept}"),
        (Verdict::Stable, _) => stable(process, heap),
        _ if heap.censuses < 2 => largest(heap, is),
        _ if heap.censuses < FEWEST_CENSUSES as u64 => {
            let (count, time) = (heap.censuses, span(process.duration_seconds));
            let next = advice(process, "Watch for longer");
            format!("unknown; {count} censuses in {time} are too few to judge by{next}")
        }
        _ => format!("unknown; the heap {}", heap.reason),
    })
}

fn growing(process: &Process, heap: &Heap) -> String {
    let (trend, verdict) = (&process.trend, process.trend.verdict);
    let mut findings =
        heap.types.iter().filter(|kind| kind.verdict == verdict && !heap.lists_whole_of(kind));
    let first = findings.next();
    let what = match (first, findings.count() as u64) {
        (None, _) if heap.omitted.verdict == verdict => "types that are not listed".to_owned(),
        (None, _) => "blocks of many types".to_owned(),
        (Some(kind), 0) => cut(kind.label()),
        (Some(kind), more) => format!("{} and {}", cut(kind.label()), counted(more, "more type")),
    };
    let mut lines = trend.groups.iter().filter(|it| {
        it.verdict == verdict
            && !it.types.is_empty()
            && first.is_none_or(|kind| kind.language != Language::Go)
    });
    let what = match (lines.next(), lines.count() as u64) {
        (None, _) => what,
        (Some(first), 0) => format!("{what}, from {}", cut(first.frame.label())),
        (Some(first), more) => {
            format!("{what}, from {} and {}", cut(first.frame.label()), counted(more, "more line"))
        }
    };
    let own = heap.runtime.as_ref().filter(|_| process.cause == Some(Cause::RuntimeHeap));
    let what =
        own.map_or(what.clone(), |runtime| format!("{what}, in {}", runtime.title(Use::Heap)));
    let lost = heap.lost_bytes();
    let (value, at_least) = (trend.growth_bytes_per_second, trend.growth_is_lower_bound);
    let rate = units::growth(value, trend.growth_uncertainty_bytes_per_second, at_least);
    let rate = format!("{} {rate}", if at_least { "by" } else { "at" });
    match verdict {
        Verdict::Leaking if lost > 0 && value <= 0.0 => {
            format!(
                "leaking; {} {} unreachable, in {what}",
                size(lost),
                tense(process, "is", "was")
            )
        }
        _ if lost > 0 && value <= 0.0 => {
            format!(
                "suspect; no path was found to {}, in {what}{}",
                size(lost),
                advice(process, "Scan with --pause to be sure")
            )
        }
        Verdict::Leaking => format!("leaking, {rate} in all: {what}"),
        _ => format!(
            "suspect, {rate} in all: {what}{}",
            advice(process, "Watch for longer to be sure")
        ),
    }
}

fn stable(process: &Process, heap: &Heap) -> String {
    let mut text = format!("stable; no type kept growing in {}", span(process.duration_seconds));
    let unknown = heap.types.iter().filter(|kind| kind.verdict == Verdict::Unknown).count();
    if unknown > 0 {
        text += &format!(", though {} showed too little to judge", counted(unknown as u64, "type"));
    }
    let noisiest = heap.types.iter().filter_map(|kind| kind.growth_uncertainty_bytes_per_second);
    let noisiest = VISIBLE * noisiest.fold(0.0, f64::max);
    if noisiest >= 1.0 {
        let rate = units::bytes(noisiest);
        text +=
            &format!(". In the busiest type, a leak slower than {rate}/s could have gone unseen");
    }
    if let Some(runtime) = &heap.runtime {
        let rate = runtime.area(Use::Heap).resident_growth_bytes_per_second.unwrap_or(0.0);
        if rate * process.duration_seconds >= RESIDENT {
            let (place, rate) = (runtime.title(Use::Heap), units::rate(rate, None));
            text += &format!(
                ". What is resident of {place} grows at {rate}, but its live objects do not"
            );
        }
    }
    if process.cause == Some(Cause::Mappings) {
        text += ". Most of the process's memory is not in this heap";
    }
    text
}

fn largest(heap: &Heap, is: &str) -> String {
    let largest = heap.types.iter().max_by_key(|kind| kind.live_bytes).map(|kind| {
        let share = 100.0 * kind.live_bytes as f64 / heap.used_bytes.max(1) as f64;
        format!(", {share:.1}% of it in {}", cut(kind.label()))
    });
    format!("{} of heap {is} in use{}", size(heap.used_bytes), largest.unwrap_or_default())
}

fn size(bytes: u64) -> String {
    units::bytes(bytes as f64)
}

fn cut(label: String) -> String {
    label
        .char_indices()
        .nth(LONGEST_LABEL)
        .map(|(end, _)| format!("{}…", &label[..end]))
        .unwrap_or(label)
}
