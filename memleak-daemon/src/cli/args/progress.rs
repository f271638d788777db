//! Shows a scan's progress on standard error.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use crate::{model::trend::span, scan::Progress};

const STEP: Duration = Duration::from_secs(1);

/// In place on a terminal. Elsewhere a line at the start, one each second, and one at the end.
#[derive(Default)]
pub struct ProgressLine {
    began: Option<Instant>,
    shown: Option<Instant>,
}

impl ProgressLine {
    pub fn show(&mut self, progress: Progress) {
        let mut stderr = io::stderr();
        self.began.get_or_insert_with(Instant::now);
        if stderr.is_terminal() {
            let _ = write!(stderr, "\r{progress}\x1b[K");
        } else if self.shown.is_none() {
            let _ = writeln!(stderr, "scanning: started");
        } else if self.shown.is_some_and(|at| at.elapsed() >= STEP) {
            let _ = writeln!(stderr, "{progress}");
        } else {
            return;
        }
        self.shown = Some(Instant::now());
    }
}

impl Drop for ProgressLine {
    /// A log must not end as if the scan had hung.
    fn drop(&mut self) {
        let (mut stderr, Some(began)) = (io::stderr(), self.began) else { return };
        let _ = match stderr.is_terminal() {
            true => write!(stderr, "\r\x1b[K"),
            false => {
                writeln!(stderr, "scanning: ended after {}", span(began.elapsed().as_secs_f64()))
            }
        };
    }
}
