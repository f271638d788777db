//! The second screen: one process's sites.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Stylize},
    text::{Line, Span, Text},
};

use super::parts::{self, Column, SPARKLINE_WIDTH};
use crate::{
    cli::top::state::{Detail, State},
    model::{Mode, Process, Site, trend::span},
    report::text::style,
    units::{self, printable},
};

const WARNINGS_SHOWN: usize = 3;

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let Some(detail) = &state.detail else {
        let text = match state.listed() {
            None => "The process is gone.",
            Some(listed) if listed.trace.is_some() => "Loading...",
            Some(_) => "It is only watched. Press a to attach, and see its call stacks.",
        };
        return frame.render_widget(text, area);
    };
    let heading = heading(&detail.process);
    let heights = [Constraint::Length(heading.height() as u16), Constraint::Fill(1)];
    let [top, body] = Layout::vertical(heights).areas(area);
    frame.render_widget(heading, top);
    if detail.process.sites.is_empty() {
        return frame
            .render_widget("No allocations have been seen. That says nothing about leaks.", body);
    }
    let columns = [
        Column::text("VERDICT", Some(7)),
        Column::number("GROWTH", 14),
        Column::number("LIVE", 11),
        Column::number(if detail.baseline.is_some() { "VS BASELINE" } else { "BLOCKS" }, 12),
        Column::text("TREND", Some(SPARKLINE_WIDTH)).optional(),
        Column::text("FUNCTION", None),
    ];
    let rows = state.sites();
    let chosen =
        rows.iter().position(|site| Some(&site.id) == state.site.key.as_ref()).unwrap_or(0);
    state.site.offset =
        parts::table(frame, body, &columns, (&rows, chosen, state.site.offset), |site| {
            cells(detail, site)
        });
}

/// How the process is traced, and how far its figures can be trusted.
pub fn heading(process: &Process) -> Text<'static> {
    let summary = format!(
        "{}, {}, overhead {:.1}%{}",
        parts::tracing(process.mode, process.ended, process.lost_events),
        span(process.duration_seconds),
        process.overhead.ratio * 100.0,
        if process.mode == Mode::Exact { "" } else { "; ~ marks an estimate" },
    );
    let warn =
        |text: &String| Line::from(printable(text).into_owned().fg(parts::colour(Color::Yellow)));
    let warnings = process.warnings.iter().take(WARNINGS_SHOWN).map(warn);
    [summary.into()].into_iter().chain(warnings).chain([Line::default()]).collect()
}

fn cells(detail: &Detail, site: &Site) -> Vec<Span<'static>> {
    let figure = |text: String| format!("{}{text}", parts::roughly(detail.process.mode)).into();
    let fourth = match &detail.baseline {
        Some(then) => {
            style::change(site.live_bytes as f64 - then.get(&site.id).copied().unwrap_or(0) as f64)
        }
        None => site.live_objects.to_string(),
    };
    // Sites that share a function differ in who calls it.
    let callers = site.frames.iter().skip_while(|frame| Some(*frame) != site.caller());
    let names: Vec<_> = callers.take(4).map(|frame| frame.label()).collect();
    vec![
        parts::verdict(site.verdict),
        figure(style::rate(site.growth_bytes_per_second, None)),
        figure(units::bytes(site.live_bytes as f64)),
        figure(fourth),
        parts::sparkline(&site.trend.live_bytes_series).into(),
        printable(&names.join(" < ")).into_owned().into(),
    ]
}
