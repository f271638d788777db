//! The second screen's other half: one process's heap, by type; and one type's evidence.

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
    model::heap::Type,
    report::text::{fit, render_type, style},
    units,
};

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let Some(detail) = &state.detail else { return frame.render_widget(absence(state), area) };
    let heading = heading::of_heap(&detail.process, area.width);
    let heights = [Constraint::Length(heading.height() as u16), Constraint::Fill(1)];
    let [top, body] = Layout::vertical(heights).areas(area);
    frame.render_widget(heading, top);
    let columns = [
        Column::text("VERDICT", Some(7)),
        Column::number("GROWTH", 14),
        Column::number("LIVE", 11),
        Column::blocks_or_change(detail.baseline.is_some()),
        Column::text("TREND", Some(SPARKLINE_WIDTH)).optional(),
        Column::text("TYPE", None),
    ];
    let rows = state.types();
    let chosen = rows.iter().position(|it| Some(&it.id) == state.kind.key.as_ref()).unwrap_or(0);
    let place = (&rows[..], chosen, state.kind.offset);
    state.kind.offset =
        parts::table(frame, body, &columns, place, |kind, room| cells(detail, kind, room));
}

pub fn draw_one(frame: &mut Frame, area: Rect, state: &mut State) {
    let chosen = state.detail.as_ref().and_then(|detail| {
        let heap = detail.process.heap.as_ref()?;
        let kind = heap.types.iter().find(|kind| Some(&kind.id) == state.kind.key.as_ref())?;
        Some((heading::of_heap(&detail.process, area.width), render_type(heap, kind)))
    });
    match chosen {
        Some((heading, text)) => parts::page(frame, area, heading, &text, &mut state.scroll),
        None => frame.render_widget("The daemon no longer has this type.", area),
    }
}

fn cells(detail: &Detail, kind: &Type, room: usize) -> Vec<Span<'static>> {
    let fourth = detail.since_baseline(&kind.id, kind.live_bytes).map(style::change);
    vec![
        parts::verdict(kind.verdict),
        style::rate(kind.growth_bytes_per_second, None).into(),
        units::bytes(kind.live_bytes as f64).into(),
        fourth.unwrap_or_else(|| kind.live_objects.to_string()).into(),
        parts::sparkline(&kind.live_bytes_series).into(),
        fit::shortened(&kind.label(), room).into(),
    ]
}
