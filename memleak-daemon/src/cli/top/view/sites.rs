//! The second screen: one process's sites.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::Span,
};

use super::{
    heading::{self, absence},
    parts::{self, Column, SPARKLINE_WIDTH},
};
use crate::{
    cli::top::state::{Detail, State},
    model::Site,
    report::text::{fit, style},
    units,
};

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let Some(detail) = &state.detail else { return frame.render_widget(absence(state), area) };
    if detail.process.census_only {
        let text = match detail.process.has_exited() {
            true => "It is gone, and had no probes. Press t to see its types.",
            false => "It has no probes. Press a to attach, and see its call stacks.",
        };
        return frame.render_widget(text, area);
    }
    let heading = heading::of_trace(&detail.process, area.width);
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
        Column::blocks_or_change(detail.baseline.is_some()),
        Column::text("TREND", Some(SPARKLINE_WIDTH)).optional(),
        Column::text("FUNCTION", None),
    ];
    let rows = state.sites();
    let chosen =
        rows.iter().position(|site| Some(&site.id) == state.site.key.as_ref()).unwrap_or(0);
    state.site.offset =
        parts::table(frame, body, &columns, (&rows, chosen, state.site.offset), |site, room| {
            cells(detail, site, room)
        });
}

fn cells(detail: &Detail, site: &Site, room: usize) -> Vec<Span<'static>> {
    let figure = |text: String| format!("{}{text}", parts::roughly(detail.process.mode)).into();
    let fourth = detail.since_baseline(&site.id, site.live_bytes).map(style::change);
    let fourth = fourth.unwrap_or_else(|| site.live_objects.to_string());
    // Sites that share a function differ in who calls it.
    let callers = site.frames.iter().skip_while(|frame| Some(*frame) != site.caller());
    let names: Vec<_> = callers.take(4).map(|frame| fit::shortened(&frame.label(), room)).collect();
    let growth = style::rate(site.growth_bytes_per_second, None);
    vec![
        parts::verdict(site.verdict),
        if site.trend.growth_is_lower_bound {
            format!("≥{growth}").into()
        } else {
            figure(growth)
        },
        figure(units::bytes(site.live_bytes as f64)),
        figure(fourth),
        parts::sparkline(&site.trend.live_bytes_series).into(),
        names.join(" < ").into(),
    ]
}
