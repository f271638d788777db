//! The third screen: one site's evidence, stack and holders, as `memleak stack` prints them.

use ratatui::{
    Frame,
    layout::Rect,
    style::Stylize,
    text::{Line, Text},
};

use super::sites::heading;
use crate::{cli::top::state::State, report::text::render_site};

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let chosen = state.detail.as_ref().and_then(|detail| {
        let site =
            detail.process.sites.iter().find(|site| Some(&site.id) == state.site.key.as_ref());
        Some((&detail.process, site?))
    });
    let Some((process, site)) = chosen else {
        return frame.render_widget("The daemon no longer has this site.", area);
    };
    let mut lines = heading(process).lines;
    for (at, line) in render_site(process, site, false).lines().enumerate() {
        // C++ and Rust names are often wider than the terminal.
        let characters: Vec<_> = line.chars().collect();
        let pieces =
            characters.chunks(area.width.max(1).into()).map(String::from_iter).map(Line::from);
        lines.extend(pieces.map(|piece| if at == 0 { piece.bold() } else { piece }));
    }
    state.scroll = state.scroll.min(lines.len().saturating_sub(area.height.into()));
    frame.render_widget(Text::from(lines.split_off(state.scroll)), area);
}
