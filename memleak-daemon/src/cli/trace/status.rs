//! The line that shows a trace's progress.

use std::{sync::Arc, time::Duration};

use super::message::Sought;
use crate::{model::Mode, session::Session, units};

pub(super) fn status(
    elapsed: Duration,
    sessions: &[Arc<Session>],
    sought: Option<Sought>,
) -> String {
    let all: Vec<_> = sessions.iter().map(|session| session.progress()).collect();
    let mode = all.iter().map(|progress| progress.mode).max().unwrap_or_default();
    format!(
        "{}s, {mode}: {}{} live at {} sites, {} events lost{}. Ctrl-C to report.",
        elapsed.as_secs(),
        if mode == Mode::Exact { "" } else { "about " },
        units::bytes(all.iter().map(|progress| progress.live_bytes).sum()),
        all.iter().map(|progress| progress.sites).sum::<usize>(),
        all.iter().map(|progress| progress.lost_events).sum::<u64>(),
        sought.map(|sought| format!("; {}", sought.describe())).unwrap_or_default(),
    )
}
