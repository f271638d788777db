//! The first screen: every process that the daemon watches.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Stylize},
    text::{Line, Span, Text},
};

use super::parts::{self, Column, SPARKLINE_WIDTH};
use crate::{
    cli::top::state::{Row, State},
    model::{
        Verdict,
        listing::{Census, Listed, counting},
        trend::span,
    },
    report::text::{fit, style},
    units::printable,
};

const COLUMNS: [Column; 8] = [
    Column::number("PID", 7),
    Column::text("NAME", Some(15)),
    Column::number("ANONYMOUS", 10).optional(),
    Column::number("GROWTH", 13),
    Column::number("LIMIT IN", 8).optional(),
    Column::text("TREND", Some(SPARKLINE_WIDTH)).optional(),
    Column::text("VERDICT", Some(7)),
    Column::text("FINDING", None),
];

/// With no culprit to name, the last column leaves the figures their room.
const NO_CULPRIT: u16 = 20;

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let about = state.listed().map(|listed| about(listed, area.width.into())).unwrap_or_default();
    let heights = [Constraint::Fill(1), Constraint::Length(about.height() as u16)];
    let [body, below] = Layout::vertical(heights).areas(area);
    frame.render_widget(about, below);
    let rows = state.processes();
    let chosen = rows.iter().position(|row| Some(Row::of(row)) == state.process.key).unwrap_or(0);
    let mut columns = COLUMNS;
    if rows.iter().all(|row| culprit(row, 0).is_none()) {
        columns[COLUMNS.len() - 1].least = NO_CULPRIT;
    }
    let place = (&rows[..], chosen, state.process.offset);
    state.process.offset = parts::table(frame, body, &columns, place, |row, room| cells(row, room));
}

fn verdict(process: &Listed) -> Option<Verdict> {
    process.trace.as_ref().map(|it| it.verdict).or(process.census.as_ref().map(|it| it.verdict))
}

/// What grows, in `room` characters.
fn culprit(process: &Listed, room: usize) -> Option<String> {
    let first = process.findings.first().map(|finding| fit::finding(finding, room));
    let function = || process.trace.as_ref()?.function.clone();
    let other = || function().or(process.census.as_ref().and_then(Census::finding));
    first.or_else(|| Some(fit::shortened(&other()?, room)))
}

/// How it is watched, and how much that has seen.
fn watching(process: &Listed) -> Option<String> {
    let traced = process.trace.as_ref().map(|trace| {
        let state = parts::tracing(trace.mode, trace.ended, trace.lost_events);
        format!("{}{} live, {state}", parts::roughly(trace.mode), style::size(trace.live_bytes))
    });
    let counted =
        |it: &Census| format!("{} of heap, {}", style::size(it.used_bytes), counting(it.ended));
    traced.or(process.census.as_ref().map(counted))
}

fn cells(process: &Listed, room: usize) -> Vec<Span<'static>> {
    let figure =
        |text: Option<String>| text.filter(|_| process.running).unwrap_or("-".into()).into();
    let verdict = match verdict(process) {
        _ if !process.running => "gone".dim(),
        Some(verdict) => parts::verdict(verdict),
        None if process.growing => "growing".fg(parts::colour(Color::Yellow)),
        None => Span::default(),
    };
    let finding = match process.running {
        true => culprit(process, room).or_else(|| watching(process)),
        false => {
            let fate = process.fate.as_ref().map_or("ended".to_owned(), |fate| fate.words());
            let had =
                culprit(process, room.saturating_sub(fate.len() + 2)).map(|it| format!("; {it}"));
            Some(printable(&fate).into_owned() + &had.unwrap_or_default())
        }
    };
    vec![
        process.pid.to_string().into(),
        printable(&process.comm).into_owned().into(),
        figure(Some(style::size(process.anonymous_bytes))),
        figure(process.resident_growth_bytes_per_second.map(|rate| style::rate(rate, None))),
        figure(process.time_to_limit_seconds.map(span)),
        parts::sparkline(&process.anonymous_history).into(),
        verdict,
        finding.unwrap_or_default().into(),
    ]
}

/// Of the chosen process, what its row may have no room for.
fn about(process: &Listed, width: usize) -> Text<'static> {
    let standing = match (&process.fate, process.running) {
        (_, true) => {
            let size = format!("{} anonymous", style::size(process.anonymous_bytes));
            let limit = process.time_to_limit_seconds.map(|it| format!("limit in {}", span(it)));
            Vec::from_iter([Some(size), limit, watching(process)].into_iter().flatten()).join("; ")
        }
        (Some(fate), _) => format!("It {}.", printable(&fate.dated())),
        (None, _) => "It is gone.".to_owned(),
    };
    let was = if process.running { "" } else { "was " };
    let found = verdict(process).filter(|&it| it <= Verdict::Suspect).and_then(|verdict| {
        let title = format!("{was}{verdict}: ");
        Some(format!("{title}{}", culprit(process, width.saturating_sub(title.len()))?))
    });
    let holder = process.findings.first().and_then(|finding| finding.holder.as_ref());
    let holder = holder.map(|it| format!("held by {}", style::clipped(it, width)));
    let lines = [found.unwrap_or_default(), holder.unwrap_or_default(), standing];
    lines.into_iter().map(Line::from).collect()
}
