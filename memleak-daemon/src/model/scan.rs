//! What a scan found.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessScan {
    pub unreachable_bytes: Option<u64>,
}

/// Null until a scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteScan {
    pub unreachable_bytes: Option<u64>,
    pub held_by: Option<Vec<Holder>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub root: String,
    pub root_kind: String,
    pub bytes: u64,
    /// Site ids, from the root down.
    pub via: Vec<String>,
}
