//! How far a scan has come.

use std::{
    fmt,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Reading,
    Linking,
    Explaining,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: Stage,
    /// Counted from one.
    pub pass: u32,
    /// Both are zero outside `Reading`.
    pub done_bytes: u64,
    pub total_bytes: u64,
}

impl Progress {
    pub(super) fn at(stage: Stage, pass: u32) -> Self {
        Self { stage, pass, done_bytes: 0, total_bytes: 0 }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pass {
            2.. if self.stage != Stage::Explaining => write!(f, "scanning, pass {}: ", self.pass)?,
            _ => f.write_str("scanning: ")?,
        }
        match self.stage {
            Stage::Reading => {
                let [done, total] = [self.done_bytes, self.total_bytes].map(|bytes| bytes as f64);
                let percent = 100.0 * done / total.max(1.0);
                write!(f, "read {percent:.0}% of {}", units::bytes(total))
            }
            Stage::Linking => f.write_str("following pointers"),
            Stage::Explaining => f.write_str("finding holders"),
        }
    }
}

/// Passes on every change of stage, and ten updates a second within one.
pub(super) fn throttle(report: &mut dyn FnMut(Progress)) -> impl FnMut(Progress) {
    const STEP: Duration = Duration::from_millis(100);
    let mut last: Option<(Stage, Instant)> = None;
    move |progress| {
        if last.is_none_or(|(stage, when)| stage != progress.stage || when.elapsed() >= STEP) {
            last = Some((progress.stage, Instant::now()));
            report(progress);
        }
    }
}
