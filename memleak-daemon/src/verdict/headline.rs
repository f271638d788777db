//! Says in one line why a process has its verdict.

use super::{
    census,
    tense::{advice, grows, tense},
};
use crate::{
    model::{
        Mode, Process, Verdict,
        trend::{Unexplained, span},
    },
    units::{self, counted, rate},
};

/// A rate below this rounds to nothing.
const NO_RATE: f64 = 0.5;
/// A single step up in resident memory is no trend, but one of this many bytes is worth a word.
const NOTABLE_STEP: f64 = (1 << 20) as f64;
/// Free memory explains the growth if it has gained this share of it.
const PINNED: f64 = 0.5;

/// It begins with the verdict, and is not yet safe for a terminal.
pub fn headline(process: &Process) -> String {
    census::headline(process).unwrap_or_else(|| by_sites(process))
}

fn by_sites(process: &Process) -> String {
    let trend = &process.trend;
    let (value, at_least) = (trend.growth_bytes_per_second, trend.growth_is_lower_bound);
    let growth = units::growth(value, trend.growth_uncertainty_bytes_per_second, at_least);
    let growth = format!("{}{growth}", if at_least && value >= NO_RATE { "by " } else { "at " });
    let omitted = trend.filter.as_ref().map_or(0, |filter| filter.omitted_unreachable_bytes);
    let lost =
        process.sites.iter().map(|site| site.scan.lost_bytes()).fold(omitted, u64::saturating_add);
    let only_lost = lost > 0 && value < NO_RATE;
    let about = if process.mode == Mode::Exact { "" } else { "about " };
    let lost = format!("{about}{}", units::bytes(lost as f64));
    let verdict = trend.verdict;
    match (verdict, trend.unexplained_growth) {
        (Verdict::Leaking, None) if only_lost => {
            format!("leaking; {lost} {} unreachable", tense(process, "is", "was"))
        }
        (Verdict::Suspect, None) if only_lost => {
            let next = advice(process, "Scan with --pause to be sure");
            format!("suspect; no path was found to {lost}{next}")
        }
        (Verdict::Leaking | Verdict::Suspect, Some(growth)) => {
            format!("{verdict}; {}", unexplained(process, growth))
        }
        (Verdict::Leaking, None) => format!("leaking, {growth} in all"),
        (Verdict::Suspect, None) => {
            format!("suspect, {growth} in all{}", advice(process, "Trace for longer to be sure"))
        }
        (Verdict::Stable, _) => format!("stable; {}", stable(process)),
        (Verdict::Unknown, _) => format!("unknown; {}", unknown(process)),
    }
}

fn unexplained(process: &Process, growth: Unexplained) -> String {
    let Unexplained { resident_bytes_per_second: all, bytes_per_second: left } = growth;
    let share = match process.trend.groups.iter().any(|group| group.verdict <= Verdict::Suspect) {
        true => format!("the sites below are not shown to explain {} of it", rate(left, None)),
        false => "no site explains it".to_owned(),
    };
    let pins = process.heap.as_ref().is_some_and(|heap| {
        let kept = heap
            .free_resident_bytes
            .saturating_sub(heap.free_resident_bytes_series.first().copied().unwrap_or(u64::MAX));
        let leaks =
            |id: &str| heap.types.iter().any(|it| it.id == id && it.verdict == Verdict::Leaking);
        kept as f64 > PINNED * left * process.duration_seconds
            && heap.pinned_by.iter().any(|pin| leaks(&pin.type_id))
    });
    if pins {
        return format!(
            "resident memory {} at about {}, with free memory pinned between the blocks that leak",
            grows(process),
            rate(all, None)
        );
    }
    let next = match (&process.trend.blind_spot, process.overhead.current_mode) {
        (Some(why), _) => format!(": {why}"),
        (None, Mode::Windowed) => advice(
            process,
            "Its probes were on only in short windows, which seldom see a rare path: trace for longer, or raise --overhead-budget",
        ),
        (None, _) => String::new(),
    };
    format!("resident memory {} at about {}, and {share}{next}", grows(process), rate(all, None))
}

fn stable(process: &Process) -> String {
    let mut text =
        format!("no site was seen to keep growing in {}", span(process.duration_seconds));
    let unknown = process.sites.iter().filter(|site| site.verdict == Verdict::Unknown);
    if let count @ 1.. = unknown.count() as u64 {
        text += &format!(", though {} showed too little to judge", counted(count, "site"));
    }
    let grown =
        process.memory.reconciliation.as_ref().map_or(0, |it| it.resident_growth_bytes) as f64;
    if !process.from_start && grown >= NOTABLE_STEP {
        text += &format!(". Resident memory rose by {}, but not steadily", units::bytes(grown));
    }
    match process.overhead.smallest_visible_leak {
        Some(leak) if process.mode == Mode::Windowed => {
            let blocks = leak.objects_per_second.ceil();
            text + &format!(
                ". A leak of under {blocks} blocks/s, or on a rare path, could have gone unseen"
            )
        }
        Some(leak) => {
            let bytes = units::bytes(leak.bytes_per_second.ceil());
            text + &format!(". A leak slower than {bytes}/s could have gone unseen")
        }
        None => text,
    }
}

fn unknown(process: &Process) -> String {
    let time = span(process.duration_seconds);
    let growing = process.sites.iter().filter(|site| site.growth_bytes_per_second > 0.0);
    let (count, sum) =
        growing.fold((0, 0.0), |(count, sum), it| (count + 1, sum + it.growth_bytes_per_second));
    match &process.trend.blind_spot {
        Some(why) => why.clone(),
        None if process.sites.is_empty() && process.trend.filter.is_some() => {
            "the filters left no site".to_owned()
        }
        None if process.sites.is_empty() => {
            format!("no allocation was seen in {time}, which says nothing about leaks")
        }
        None if count > 0 => format!(
            "{} may {} growing, at about {}, but too little was seen in {time}{}",
            counted(count, "site"),
            tense(process, "be", "have been"),
            rate(sum, None),
            advice(process, "Trace for longer")
        ),
        None => {
            let next = advice(process, "Trace for longer, or with a shorter --interval");
            format!("too little was seen in {time} to judge by{next}")
        }
    }
}
