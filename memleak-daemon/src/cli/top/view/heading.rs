//! What stands above one process's sites and types: how far their figures can be trusted.

use ratatui::{
    style::{Color, Stylize},
    text::{Line, Text},
};

use super::parts;
use crate::{
    cli::top::state::State,
    model::{Mode, Process, Verdict, listing::counting, trend::span},
    report::text::style::{counted, size},
    units::printable,
};

const WARNINGS_SHOWN: usize = 3;
const REASON_LINES: usize = 3;

/// Why there is no report to show.
pub fn absence(state: &State) -> &'static str {
    match state.listed() {
        None => "The process is gone.",
        Some(listed) if !listed.running => {
            "It is gone. Its report is loading, or in the state folder."
        }
        Some(listed) if listed.has_report() => "Loading...",
        Some(_) => "It is only watched. Press a to attach, and see its call stacks.",
    }
}

pub fn of_trace(process: &Process, width: u16) -> Text<'static> {
    let summary = format!(
        "{}, {}, overhead {:.1}%{}",
        parts::tracing(process.mode, process.ended, process.lost_events),
        span(process.duration_seconds),
        process.overhead.ratio * 100.0,
        if process.mode == Mode::Exact { "" } else { "; ~ marks an estimate" },
    );
    let was = process.has_exited() && process.trend.verdict <= Verdict::Suspect;
    let reason = format!("{}{}", if was { "was " } else { "" }, printable(&process.trend.reason));
    let reason = parts::wrap(&reason, width);
    with_warnings(
        [summary.into()].into_iter().chain(reason.into_iter().take(REASON_LINES)),
        process,
    )
}

pub fn of_heap(process: &Process, width: u16) -> Text<'static> {
    let Some(heap) = &process.heap else {
        return with_warnings(["There is no census of its heap.".into()], process);
    };
    let summary = format!(
        "{}, {}: {}{} in use, in {}; {} free but resident{}",
        counting(process.ended),
        span(process.duration_seconds),
        if heap.exact { "" } else { "about " },
        size(heap.used_bytes),
        counted(heap.used_objects, "block"),
        size(heap.free_resident_bytes),
        process.cause.map(|cause| format!("; cause: {cause}")).unwrap_or_default(),
    );
    let remedy = heap.remedy.as_deref().filter(|_| !process.has_exited());
    let remedy = remedy.map(printable).unwrap_or_default();
    with_warnings([&*summary, &remedy].into_iter().flat_map(|it| parts::wrap(it, width)), process)
}

fn with_warnings(lines: impl IntoIterator<Item = Line<'static>>, of: &Process) -> Text<'static> {
    let warn =
        |text: &String| Line::from(printable(text).into_owned().fg(parts::colour(Color::Yellow)));
    let warnings = of.warnings.iter().take(WARNINGS_SHOWN).map(warn);
    let fate = of.fate().map(|fate| Line::from(format!("It {}.", printable(&fate.dated())).bold()));
    fate.into_iter().chain(lines).chain(warnings).chain([Line::default()]).collect()
}
