//! Many processes: the first, those with findings, and a count of the rest.

use super::{
    basis,
    process::{self, MOST_FINDINGS, is_grave},
};
use crate::{
    model::{Finding, Mode, Process, Verdict},
    report::{
        findings,
        text::{
            answer, fit,
            form::Form,
            head, service,
            style::{Style, clipped, counted, say},
        },
    },
};

/// So many processes have their whole answer, and so many more a line.
const MOST_ANSWERS: usize = 2;
const MOST_ROWS: usize = 5;
const MOST_WARNINGS: usize = 4;

/// An installed tool may lose a few bytes as it exits, and matters only if it keeps growing.
pub fn stands_out(process: &Process) -> bool {
    is_grave(process) && (!process.tool || findings::of(process).iter().any(Finding::grows))
}

/// Gravest first; then those that still run, and the fastest.
pub fn culprits<'a>(processes: &[&'a Process]) -> Vec<&'a Process> {
    let mut all = Vec::from_iter(processes.iter().copied().filter(|it| stands_out(it)));
    all.sort_by(|a, b| {
        let faster = b.trend.growth_bytes_per_second.total_cmp(&a.trend.growth_bytes_per_second);
        a.trend.verdict.cmp(&b.trend.verdict).then(a.has_exited().cmp(&b.has_exited())).then(faster)
    });
    all
}

/// `1 leaking, 2 stable, 8 installed tools`.
fn tally(processes: &[&Process]) -> String {
    let (tools, own): (Vec<&Process>, Vec<_>) =
        processes.iter().partition(|it| it.tool && !stands_out(it));
    let verdicts = [Verdict::Leaking, Verdict::Suspect, Verdict::Stable, Verdict::Unknown];
    let counts = verdicts.into_iter().filter_map(|verdict| {
        let count = own.iter().filter(|it| it.trend.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {verdict}"))
    });
    let tools = (!tools.is_empty()).then(|| counted(tools.len() as u64, "installed tool"));
    Vec::from_iter(counts.chain(tools)).join(", ")
}

pub fn headline(processes: &[&Process], style: Style) -> String {
    let gravest = culprits(processes).first().map_or(Verdict::Unknown, |it| it.trend.verdict);
    let name = counted(processes.len() as u64, "process");
    format!("{}: {}", style.bold(&name), style.verdict(gravest, &tally(processes)))
}

/// There are at least two `processes`.
pub fn render(processes: &[&Process], form: Form) -> String {
    let (style, first) = (Style { colour: form.colour }, processes[0]);
    let mut culprits = culprits(processes);
    let mut listed = culprits.split_off(culprits.len().min(MOST_ANSWERS));
    let has = |list: &[&Process], one: &Process| list.iter().any(|it| std::ptr::eq(*it, one));
    let mut top = format!("{}\n", headline(processes, style));
    if !has(&culprits, first) {
        listed.retain(|it| !std::ptr::eq(*it, first));
        say!(top);
        write_first(&mut top, first, style);
    }
    let mut out = fit::folded(&top);
    let most = if culprits.len() == 1 { MOST_FINDINGS } else { 1 };
    out.extend(culprits.iter().map(|it| format!("\n{}", process::render(it, most, form))));

    let rest = Vec::from_iter(processes[1..].iter().copied().filter(|it| !has(&culprits, it)));
    // With no culprit, the programs that ran longest are what the reader cares about.
    let mut quiet = Vec::from_iter(rest.iter().copied().filter(|it| !it.tool && !is_grave(it)));
    quiet.sort_by(|a, b| b.duration_seconds.total_cmp(&a.duration_seconds));
    listed.extend(quiet.into_iter().filter(|_| culprits.is_empty()));
    listed.truncate(MOST_ROWS);
    let mut end = String::new();
    write_rest(&mut end, &rest, &listed, style);
    out + &fit::folded(&end)
}

fn write_first(out: &mut String, first: &Process, style: Style) {
    if first.tool && !stands_out(first) {
        let fate = first.fate().map(|fate| format!(", which {}", fate.dated()));
        // A script goes by its own name, and its interpreter is the tool.
        let program = first.executable.as_deref().and_then(|path| path.rsplit('/').next());
        let program = program.map(|name| format!(" ({name})")).unwrap_or_default();
        let words = format!("an installed tool{program}{}", fate.unwrap_or_default());
        say!(out, "{}: {}", style.bold(&head::name(first)), clipped(&words, 120));
    } else {
        head::write(out, first, style);
    }
    let losses = answer::losses(first);
    let warnings = Vec::from_iter(losses.into_iter().chain(first.warnings.iter().cloned()));
    basis::warn(out, &warnings, MOST_WARNINGS, style);
}

/// `listed` are those of the `rest` that get a line.
fn write_rest(out: &mut String, rest: &[&Process], listed: &[&Process], style: Style) {
    if rest.is_empty() {
        return;
    }
    say!(out);
    for process in listed {
        say!(out, "{}", head::of_process(process, style));
        if let Some(first) = findings::of(process).first() {
            say!(out, "  {:8} {}", first.verdict, fit::finding(first, fit::ROOM));
        }
    }
    let unlisted = rest.iter().copied().filter(|it| !listed.iter().any(|l| std::ptr::eq(*l, *it)));
    let unlisted = Vec::from_iter(unlisted);
    if !unlisted.is_empty() {
        say!(out, "Not shown: {}", tally(&unlisted));
    }
    if let count @ 1.. = rest.iter().filter(|it| it.mode != Mode::Exact).count() {
        say!(out, "           The figures of {count} of these are estimates.");
    }
    let lost = rest.iter().map(|it| it.lost_events).fold(0, u64::saturating_add);
    let lost = (lost > 0).then(|| {
        format!("lost {} of these processes; their figures may be too low", counted(lost, "event"))
    });
    // Those of the user's own programs come first.
    let (tools, own): (Vec<&Process>, Vec<_>) = rest.iter().partition(|it| it.tool);
    let warnings = lost.into_iter().chain(service::warnings(&own)).chain(service::warnings(&tools));
    basis::warn(out, &Vec::from_iter(warnings), MOST_WARNINGS, style);
}
