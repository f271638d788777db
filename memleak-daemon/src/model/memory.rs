//! The process's memory as the kernel counts it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessMemory {
    pub resident_growth_bytes_per_second: Option<f64>,
    pub time_to_limit_seconds: Option<f64>,
}
