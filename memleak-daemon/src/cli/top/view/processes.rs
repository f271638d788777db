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
    model::trend::span,
    report::text::style,
    serve::listing::Listed,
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
    let verdict = match &process.trace {
        Some(trace) => parts::verdict(trace.verdict),
        None if process.growing => "growing".fg(parts::colour(Color::Yellow)),
        None => Span::default(),
    };
    let trace = process.trace.as_ref().map(|trace| {
        let state = parts::tracing(trace.mode, trace.ended, trace.lost_events);
        let live = units::bytes(trace.live_bytes as f64);
        let function = trace.function.as_deref().map(|name| format!(", {}", printable(name)));
        format!("{}{live}, {state}{}", parts::roughly(trace.mode), function.unwrap_or_default())
    });
    vec![
        process.pid.to_string().into(),
        printable(&process.comm).into_owned().into(),
        figure(Some(units::bytes(process.anonymous_bytes as f64))),
        figure(process.resident_growth_bytes_per_second.map(|rate| style::rate(rate, None))),
        parts::sparkline(&process.anonymous_history).into(),
        figure(process.time_to_limit_seconds.map(span)),
        verdict,
        trace.unwrap_or_default().into(),
    ]
}
