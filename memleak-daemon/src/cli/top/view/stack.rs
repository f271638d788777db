//! The third screen: one site's evidence, stack and holders, as `memleak stack` prints them.

use ratatui::{Frame, layout::Rect};

use super::{heading, parts};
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
    let text = render_site(process, site, false);
    parts::page(frame, area, heading::of_trace(process, area.width), &text, &mut state.scroll);
}
