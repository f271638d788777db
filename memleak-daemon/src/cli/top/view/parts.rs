//! What the screens share: colours, figures, sparklines and the table.

use ratatui::{
    Frame,
    layout::{Alignment, Constraint, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span, Text},
    widgets::{Row, Table},
};

use crate::model::{Ended, Mode, Verdict};

pub const SPARKLINE_WIDTH: u16 = 10;

/// The width of the column that takes the spare room, before others are dropped for its sake.
const LEAST_WIDTH: u16 = 34;

pub fn colour(colour: Color) -> Color {
    if crate::units::colour_wanted() { colour } else { Color::Reset }
}

pub fn verdict(verdict: Verdict) -> Span<'static> {
    verdict.as_str().fg(colour(match verdict {
        Verdict::Leaking => Color::Red,
        Verdict::Suspect => Color::Yellow,
        Verdict::Stable => Color::Green,
        Verdict::Unknown => Color::Reset,
    }))
}

/// What goes before a figure that is an estimate.
pub fn roughly(mode: Mode) -> &'static str {
    if mode == Mode::Exact { "" } else { "~" }
}

pub fn tracing(mode: Mode, ended: Option<Ended>, lost_events: u64) -> String {
    let lost = (lost_events > 0).then(|| format!("{lost_events} lost, "));
    lost.unwrap_or_default() + &crate::model::listing::standing(mode, ended)
}

/// Scaled from zero, so that noise does not look like growth.
pub fn sparkline(values: &[u64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let top = values.iter().copied().max().unwrap_or(0).max(1) as f64;
    let width = values.len().min(SPARKLINE_WIDTH.into());
    let value = |at: usize| values[(at + 1) * values.len() / width - 1] as f64;
    (0..width).map(|at| BARS[(value(at) / top * 7.0).round() as usize]).collect()
}

/// C++ and Rust names are often wider than the terminal.
pub fn wrap(line: &str, width: u16) -> Vec<Line<'static>> {
    let characters: Vec<_> = line.chars().collect();
    characters.chunks(width.max(1).into()).map(String::from_iter).map(Line::from).collect()
}

/// Draws a text whose first line is its title, from line `scroll` or as near it as it can.
pub fn page(frame: &mut Frame, area: Rect, heading: Text<'static>, text: &str, scroll: &mut usize) {
    let mut lines = heading.lines;
    for (at, line) in text.lines().enumerate() {
        let pieces = wrap(line, area.width).into_iter();
        lines.extend(pieces.map(|piece| if at == 0 { piece.bold() } else { piece }));
    }
    *scroll = lines.len().saturating_sub(area.height.into()).min(*scroll);
    frame.render_widget(Text::from(lines.split_off(*scroll)), area);
}

pub struct Column {
    pub title: &'static str,
    /// None for the one that takes the spare room.
    pub width: Option<u16>,
    /// For that one: others are dropped to give it this much.
    pub least: u16,
    pub alignment: Alignment,
    /// Left out when the terminal is narrow, the last such first.
    pub optional: bool,
}

impl Column {
    pub const fn text(title: &'static str, width: Option<u16>) -> Self {
        Self { title, width, least: LEAST_WIDTH, alignment: Alignment::Left, optional: false }
    }

    pub const fn number(title: &'static str, width: u16) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(title, Some(width)) }
    }

    pub const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The count of blocks, or the change since a baseline, which the user has asked for.
    pub const fn blocks_or_change(has_baseline: bool) -> Self {
        if has_baseline {
            Self::number("VS BASELINE", 12)
        } else {
            Self::number("BLOCKS", 12).optional()
        }
    }
}

/// Draws the rows that fit, scrolled from `offset` to show the chosen one. Returns the new offset.
/// `cells` is told how wide the spare room is.
pub fn table<T>(
    frame: &mut Frame,
    area: Rect,
    columns: &[Column],
    (rows, chosen, offset): (&[T], usize, usize),
    cells: impl Fn(&T, usize) -> Vec<Span<'static>>,
) -> usize {
    let mut shown: Vec<_> = columns.iter().enumerate().collect();
    let need = |shown: &[(usize, &Column)]| {
        shown.iter().map(|(_, c)| c.width.unwrap_or(c.least) + 1).sum::<u16>()
    };
    while need(&shown) > area.width + 1
        && let Some(last) = shown.iter().rposition(|(_, column)| column.optional)
    {
        shown.remove(last);
    }
    let fixed: u16 = shown.iter().filter_map(|(_, column)| Some(column.width? + 1)).sum();
    let spare = usize::from(area.width.saturating_sub(fixed));
    let room = usize::from(area.height.saturating_sub(1)).max(1);
    let offset =
        offset.min(rows.len().saturating_sub(room)).clamp(chosen.saturating_sub(room - 1), chosen);
    let row = |cells: Vec<Span<'static>>| {
        Row::new(
            shown
                .iter()
                .map(|&(at, column)| Line::from(cells[at].clone()).alignment(column.alignment)),
        )
    };
    let style = |at| if at == chosen { Style::new().reversed() } else { Style::new() };
    let body = rows
        .iter()
        .enumerate()
        .skip(offset)
        .take(room)
        .map(|(at, item)| row(cells(item, spare)).style(style(at)));
    let widths = shown
        .iter()
        .map(|(_, column)| column.width.map_or(Constraint::Fill(1), Constraint::Length));
    let header = row(columns.iter().map(|column| column.title.bold()).collect());
    frame.render_widget(Table::new(body, widths).header(header), area);
    offset
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparklines_end_at_the_present_and_start_from_zero() {
        assert_eq!(sparkline(&[]), "");
        assert_eq!(sparkline(&[1000, 1001, 999]), "███");
        assert_eq!(sparkline(&(0..120).collect::<Vec<_>>()), "▂▂▃▄▄▅▆▇▇█");
    }
}
