//! How to trace a process.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Of the budget.
const SAMPLER_SHARE: f64 = 0.25;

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
    /// Whether to sample stacks by processor time too. The daemon never does.
    #[serde(skip)]
    pub cpu: bool,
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
            cpu: false,
        }
    }
}

impl Options {
    /// What the sampler of processor time may cost, if there is to be one.
    pub(super) fn sampler_budget(&self) -> Option<f64> {
        self.cpu.then(|| SAMPLER_SHARE * self.budget.unwrap_or(1.0))
    }

    /// What that leaves for probes.
    pub(super) fn probe_budget(&self) -> Option<f64> {
        self.budget.map(|budget| budget - self.sampler_budget().unwrap_or(0.0))
    }

    /// The length of the step that begins after `elapsed`.
    pub(super) fn step_after(&self, elapsed: Duration) -> Duration {
        self.first_interval
            .map_or(self.interval, |first| (elapsed / 20).max(first).min(self.interval))
    }
}
