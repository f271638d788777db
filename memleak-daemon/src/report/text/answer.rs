//! The head of a process's report: what leaks, and how far the figures can be trusted.

use super::{
    census, head,
    site::place,
    style::{Style, clipped, counted, say, size},
};
use crate::{
    model::{
        Aim, Ended, Mode, Process, Verdict,
        trend::{Filter, Group, span},
    },
    units::{self, printable},
};

const MOST_FINDINGS: usize = 10;
const MOST_PARTS: usize = 3;

pub fn write(out: &mut String, process: &Process, style: Style) {
    head::write(out, process, style);
    let growing = process.trend.groups.iter().filter(|group| group.verdict <= Verdict::Suspect);
    for group in growing.clone().take(MOST_FINDINGS) {
        finding(out, process, group, style);
    }
    if let Some(more @ 1..) = growing.count().checked_sub(MOST_FINDINGS) {
        say!(out, "\n  and {more} more, which --format json lists");
    }
    process.heap.as_ref().inspect(|heap| census::findings(out, process, heap, style));
    super::memory::write_outlook_of(out, process, style);
    say!(out);
    basis(out, process);
    super::symbols::hint(out, &process.trend.groups);
    if let Some(filter) = &process.trend.filter {
        filtered(out, filter);
    }
    for warning in losses(process).iter().chain(&process.warnings) {
        say!(out, "{}", style.warning(warning));
    }
}

pub(super) fn finding(out: &mut String, process: &Process, group: &Group, style: Style) {
    let verdict = style.verdict(group.verdict, group.verdict.as_str());
    say!(out, "\n  {verdict}  {}", style.bold(&place(&group.frame, 120)));
    say!(
        out,
        "           {}; {} live from {}",
        units::growth(
            group.growth_bytes_per_second,
            group.growth_uncertainty_bytes_per_second,
            group.growth_is_lower_bound
        ),
        size(group.verdict_live_bytes),
        counted(group.verdict_sites, "stack")
    );
    if !group.reason.is_empty() {
        say!(out, "           {}", clipped(&group.reason, 300));
    }
    if let Some(frame) = &group.extension {
        let package =
            frame.package.as_ref().map(|it| format!(", of the package {}", clipped(it, 60)));
        let module = frame.module.as_ref().filter(|_| frame.function.is_some());
        let origin = package.or(module.map(|it| format!(", in {}", clipped(it, 60))));
        say!(out, "  native   {}{}", place(frame, 120), origin.unwrap_or_default());
    }
    if !group.parts.is_empty() {
        let mut parts: Vec<_> =
            group.parts.iter().take(MOST_PARTS).map(|it| place(it, 60)).collect();
        let more = group.parts.len() - parts.len();
        parts.extend((more > 0).then(|| counted(more as u64, "more line")));
        say!(out, "  parts    its blocks hold those from {}", parts.join(", "));
    }
    census::types_of(out, process, group);
}

fn basis(out: &mut String, process: &Process) {
    let from = if process.from_start { " from its start" } else { "" };
    let until = match process.ended {
        None => " so far",
        Some(Ended::Duration) => "",
        Some(Ended::Signal) => ", until told to stop",
        Some(Ended::Error) => ", until it could not go on",
        Some(Ended::Exit | Ended::Exec | Ended::Oom) => ", until its end",
    };
    let allocators = match process.allocators.join(", ") {
        none if none.is_empty() => none,
        names => format!("; allocator: {}", printable(&names)),
    };
    say!(out, "Traced:    {}{from}{until}{allocators}", span(process.duration_seconds));

    let overhead = &process.overhead;
    let sampling =
        overhead.sample_interval_bytes.map(|mean| format!(", a sample per {}", size(mean)));
    let sampling = sampling.unwrap_or_default();
    match process.mode {
        Mode::Exact => say!(out, "Mode:      exact"),
        Mode::Sampled => say!(out, "Mode:      sampled{sampling}; figures are estimates"),
        Mode::Windowed => say!(
            out,
            "Mode:      windowed, {:.1}% of the time observed{sampling}; figures are estimates",
            overhead.observed_ratio * 100.0
        ),
    }
    let budget = overhead.budget.map(|budget| format!(" (budget {:.1}%)", budget * 100.0));
    let (cost, budget) = (overhead.ratio * 100.0, budget.unwrap_or_default());
    say!(out, "Overhead:  about {cost:.2}% of its time{budget}");
    if let Some(aim) = overhead.aim {
        let Aim { cold_calls: cold, hot_calls: hot, sieved_calls: sieved, birthplaces, .. } = aim;
        let births = (birthplaces > 0)
            .then(|| format!("{} where Python creates objects", counted(birthplaces, "place")));
        let calls = (births.is_none() || [cold, hot, sieved] != [0; 3]).then(|| {
            format!(
                "{} all the time and {hot} in windows; {sieved} more only by size",
                counted(cold, "call")
            )
        });
        let places = Vec::from_iter(births.into_iter().chain(calls)).join(", and at ");
        say!(out, "Aim:       from {}, at {places}", span(aim.since_seconds));
    }
    sight(out, process);

    let reserved =
        process.sites.iter().map(|site| site.reserved_bytes).fold(0, u64::saturating_add);
    let reserved = (reserved > 0).then(|| format!("; {} more is only reserved", size(reserved)));
    let (bytes, blocks) = (size(process.live_bytes), counted(process.live_objects, "block"));
    say!(out, "Live:      {bytes} in {blocks}{}", reserved.unwrap_or_default());
    if !process.from_start {
        say!(out, "           Memory from before attaching has no stacks, and is not counted.");
    }
}

pub(super) fn sight(out: &mut String, process: &Process) {
    // A census that has a verdict has seen what windows could not.
    let is_counted = process.heap.as_ref().is_some_and(|heap| heap.verdict != Verdict::Unknown);
    if let Some(leak) = process.overhead.smallest_visible_leak.filter(|_| !is_counted) {
        let blocks = match leak.objects_per_second {
            0.0 => String::new(),
            rate => format!(" or {rate:.2} blocks/s"),
        };
        let bytes = units::bytes(leak.bytes_per_second.ceil());
        say!(out, "Sight:     a leak slower than {bytes}/s{blocks} could have gone unseen");
    }
}

pub(super) fn filtered(out: &mut String, filter: &Filter) {
    if let Some(age) = filter.min_age_seconds {
        say!(out, "Filter:    live figures count only blocks at least {} old", span(age));
    }
    if filter.omitted_sites > 0 {
        let (sites, bytes) =
            (counted(filter.omitted_sites, "site"), size(filter.omitted_live_bytes));
        let leaking = match filter.omitted_leaking_sites {
            0 => String::new(),
            count => format!(", {count} of them leaking"),
        };
        say!(out, "Filter:    --top or --cutoff left out {sites} with {bytes} live{leaking}");
    }
    for used in &filter.suppressed {
        let (sites, bytes) = (counted(used.sites, "site"), size(used.live_bytes));
        say!(
            out,
            "Filter:    leak:{} suppressed {sites} with {bytes} live",
            printable(&used.pattern)
        );
    }
}

pub(super) fn losses(process: &Process) -> Option<String> {
    let reasons = process.lost_by_reason.iter().filter(|(_, count)| **count > 0);
    let reasons: Vec<_> = reasons.map(|(reason, count)| format!("{reason}: {count}")).collect();
    let reasons =
        if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join(", ")) };
    let lost = counted(process.lost_events, "event");
    (process.lost_events > 0).then(|| format!("lost {lost}{reasons}; the figures may be too low"))
}
