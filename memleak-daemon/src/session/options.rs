//! How to trace a process.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampling {
    /// Every allocation, whatever memory that takes.
    Exact,
    /// Every allocation, until the ledger reaches its ceiling.
    #[default]
    Adaptive,
    /// The mean bytes between samples.
    Fixed(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub sampling: Sampling,
    /// The most of its time that any thread may lose.
    pub budget: Option<f64>,
    pub depth: u32,
    pub follow_forks: bool,
    /// Regular expressions for functions that are not to be blamed.
    pub wrappers: Vec<String>,
    /// Whether to take the census of the heap too.
    pub census: bool,
    pub interval: Duration,
    /// Steps start this short and lengthen to `interval`, for a run of unknown length.
    pub first_interval: Option<Duration>,
}

/// How a session came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Attached,
    /// A child of an attached process, or its next program, caught soon after it began.
    Followed,
    /// Held at its first instruction.
    Launched,
    /// Held as its launched parent forked it.
    Forked,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sampling: Sampling::Adaptive,
            budget: Some(0.02),
            depth: 128,
            follow_forks: false,
            wrappers: Vec::new(),
            census: true,
            interval: Duration::from_secs(5),
            first_interval: None,
        }
    }
}

impl Options {
    /// The length of the step that begins after `elapsed`.
    pub(super) fn step_after(&self, elapsed: Duration) -> Duration {
        self.first_interval
            .map_or(self.interval, |first| (elapsed / 20).max(first).min(self.interval))
    }
}
