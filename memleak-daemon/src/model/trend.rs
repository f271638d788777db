//! The evidence behind verdicts.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessTrend {
    pub growth_bytes_per_second: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteTrend {
    /// Why the site has its verdict, in one line.
    pub reason: String,
    /// Half the width of the growth rate's 95% interval.
    pub growth_uncertainty_bytes_per_second: Option<f64>,
}
