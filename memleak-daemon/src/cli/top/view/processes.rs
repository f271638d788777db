//! The first screen: every process that the daemon watches.

use ratatui::{
    Frame,
    layout::Rect,
    style::{Color, Stylize},
    text::Span,
};

use super::parts::{self, Column, SPARKLINE_WIDTH};
use crate::{
    cli::top::state::State,
    model::{
        listing::{Census, Listed, counting},
        trend::span,
    },
    report::text::style,
    units::{self, printable},
};

const COLUMNS: [Column; 8] = [
    Column::number("PID", 7),
    Column::text("NAME", Some(15)),
    Column::number("ANONYMOUS", 10),
    Column::number("GROWTH", 13),
    Column::text("TREND", Some(SPARKLINE_WIDTH)).optional(),
    Column::number("LIMIT IN", 8).optional(),
    Column::text("VERDICT", Some(7)),
    Column::text("TRACE", None),
];

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let rows = state.processes();
    let chosen = rows.iter().position(|row| Some(row.pid) == state.process.key).unwrap_or(0);
    state.process.offset =
        parts::table(frame, area, &COLUMNS, (&rows, chosen, state.process.offset), |row| {
            cells(row)
        });
}

fn cells(process: &Listed) -> Vec<Span<'static>> {
    let figure =
        |text: Option<String>| text.filter(|_| process.running).unwrap_or("-".into()).into();
    let (trace, census) = (process.trace.as_ref(), process.census.as_ref());
    let verdict = match trace.map(|it| it.verdict).or(census.map(|it| it.verdict)) {
        Some(verdict) => parts::verdict(verdict),
        None if process.growing => "growing".fg(parts::colour(Color::Yellow)),
        None => Span::default(),
    };
    let traced = trace.map(|trace| {
        let state = parts::tracing(trace.mode, trace.ended, trace.lost_events);
        format!("{}{}, {state}", parts::roughly(trace.mode), style::size(trace.live_bytes))
    });
    let counted =
        census.map(|it| format!("{}, {}", style::size(it.used_bytes), counting(it.ended)));
    let function = trace.and_then(|trace| trace.function.clone());
    let parts = [traced.or(counted), function, census.and_then(Census::finding)];
    let state = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    vec![
        process.pid.to_string().into(),
        printable(&process.comm).into_owned().into(),
        figure(Some(units::bytes(process.anonymous_bytes as f64))),
        figure(process.resident_growth_bytes_per_second.map(|rate| style::rate(rate, None))),
        parts::sparkline(&process.anonymous_history).into(),
        figure(process.time_to_limit_seconds.map(span)),
        verdict,
        printable(&state).into_owned().into(),
    ]
}
