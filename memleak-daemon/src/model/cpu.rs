//! Where a process spends its processor time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Frame;

/// One stack at which threads were found running.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// In ticks of the clock.
    pub samples: u64,
    pub stack_complete: bool,
    /// Innermost first.
    pub frames: Arc<[Frame]>,
}

/// How the stacks were taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    /// The ticks in a second of processor time.
    pub hertz: u32,
    /// How many stacks were read. Each stands for several ticks if reading them all would cost too much.
    pub taken: u64,
    /// The ticks whose stacks were lost, and are in no entry.
    pub lost_samples: u64,
    /// The share of its processor time that reading the stacks took.
    pub overhead_ratio: f64,
}

impl Sampling {
    pub fn seconds(&self, samples: u64) -> f64 {
        samples as f64 / f64::from(self.hertz.max(1))
    }
}
