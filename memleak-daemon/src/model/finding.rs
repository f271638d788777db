//! One leak in a few words: what alerts, gates, listings and diffs go by.

use serde::{Deserialize, Serialize};

use super::names::Verdict;

/// Its text comes from the process, and is not yet safe for a terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub verdict: Verdict,
    pub reason: String,
    /// The ids of its first site and of its main type. With neither, it is the heap as a whole.
    pub site: Option<String>,
    pub type_id: Option<String>,
    /// Where it is allocated: a function, and `file.c:88`.
    pub function: Option<String>,
    pub location: Option<String>,
    /// Its class, or its size.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// What keeps it, as words that may follow "held by".
    pub holder: Option<String>,
    /// What a scan found no path to.
    pub lost_bytes: u64,
    /// When that scan was made, in seconds since the Unix epoch.
    pub scanned_at: Option<f64>,
    pub growth_bytes_per_second: f64,
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    pub growth_is_lower_bound: bool,
    pub live_bytes: u64,
    /// Whether its figures are estimates.
    pub estimated: bool,
}

impl Finding {
    /// Whether it is a leak that goes on, and not only memory that was once lost.
    pub fn grows(&self) -> bool {
        self.verdict == Verdict::Leaking
            && (self.growth_bytes_per_second > 0.0 || self.growth_is_lower_bound)
    }

    /// Its line or, with none, its type.
    pub fn title(&self) -> String {
        match (&self.function, &self.location, &self.kind) {
            (Some(function), Some(location), _) => format!("{function} ({location})"),
            (Some(name), ..) | (.., Some(name)) => name.clone(),
            _ => "blocks of many types".to_owned(),
        }
    }

    /// Whether the two are of one leak, though the program may have been built anew.
    pub fn is_like(&self, other: &Self) -> bool {
        let file = |it: &Self| Some(it.location.as_ref()?.split(':').next()?.to_owned());
        match (&self.function, &other.function) {
            (Some(own), Some(others)) => {
                own == others && file(self).zip(file(other)).is_none_or(|(a, b)| a == b)
            }
            (None, None) if self.type_id == other.type_id => true,
            _ => {
                self.type_id.is_some() && self.type_id == other.type_id
                    || self.kind.is_some() && self.kind == other.kind
            }
        }
    }

    /// Takes the line and the scan's result from an `earlier` finding, where it has none of its own.
    pub fn recall(&mut self, earlier: &Self) {
        if self.function.is_none() {
            (self.function, self.location) = (earlier.function.clone(), earlier.location.clone());
        }
        if self.scanned_at.is_none() && earlier.scanned_at.is_some() {
            self.holder = earlier.holder.clone().or(self.holder.take());
            (self.lost_bytes, self.scanned_at) = (earlier.lost_bytes, earlier.scanned_at);
        }
    }
}
