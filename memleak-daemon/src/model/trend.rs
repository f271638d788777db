//! The evidence behind verdicts. Times are in seconds since tracing began.

use serde::{Deserialize, Serialize};

use super::{Frame, Kind, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessTrend {
    /// The gravest verdict of any site, but never `stable` with a blind spot or unexplained growth.
    pub verdict: Verdict,
    /// The verdict's headline.
    pub reason: String,
    /// The sum of the rates of the findings or, with none, of all sites.
    pub growth_bytes_per_second: f64,
    /// Half the width of the growth rate's 95% interval.
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    /// Whether the rate is only the least that it can be.
    pub growth_is_lower_bound: bool,
    /// Set if resident memory keeps growing, and the findings account for too little of that.
    pub unexplained_growth: Option<Unexplained>,
    /// Why the heap could not be judged at all.
    pub blind_spot: Option<String>,
    /// When each point of every `live_bytes_series` was taken. Older points lie further apart.
    pub series_seconds: Vec<f64>,
    /// Live bytes of any age, at `series_seconds`.
    pub live_bytes_series: Vec<u64>,
    /// When the user opened an interval.
    pub marks_seconds: Vec<f64>,
    /// The sites by caller, in report order.
    pub groups: Vec<Group>,
    /// Null if the report holds every site.
    pub filter: Option<Filter>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unexplained {
    /// All of the growth in anonymous memory, resident or swapped.
    pub resident_bytes_per_second: f64,
    /// The part of that which no finding accounts for.
    pub bytes_per_second: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteTrend {
    /// Why the site has its verdict, in one line.
    pub reason: String,
    /// Half the width of the growth rate's 95% interval.
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    /// Whether the rate is only the least that it can be. It then has no uncertainty.
    pub growth_is_lower_bound: bool,
    /// Live bytes at the process's `series_seconds`; empty if they were always zero.
    pub live_bytes_series: Vec<u64>,
    /// Oldest first. Those in which the site allocated nothing are left out.
    pub intervals: Vec<AgeInterval>,
    /// Its live figures and its rate are its share of what the census counted, and it has no intervals.
    pub from_census: bool,
    /// The growing types that it is known to make.
    pub types: Vec<Credit>,
    /// The id of the site whose blocks point to most of this one's, and to none twice.
    pub part_of: Option<String>,
}

/// A site's part in a type that grows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Credit {
    /// The type's id and title.
    #[serde(rename = "type")]
    pub type_id: String,
    pub name: String,
    /// Of the type's growth, from 0 to 1.
    pub share: f64,
    /// That share of what the type held on attaching. No probe saw those blocks made, and some of
    /// them may be in good use.
    pub estimated_earlier_bytes: u64,
}

impl Credit {
    /// Sites explain a type if their shares come to this.
    pub const MOST: f64 = 0.7;
}

/// What a site allocated in one stretch of time, and how much of that is still live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgeInterval {
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub allocated_bytes: u64,
    pub allocated_objects: u64,
    pub live_bytes: u64,
    pub live_objects: u64,
}

impl AgeInterval {
    /// Extends this interval over a later one.
    pub fn absorb(&mut self, later: &Self) {
        self.end_seconds = later.end_seconds;
        self.allocated_bytes = self.allocated_bytes.saturating_add(later.allocated_bytes);
        self.allocated_objects = self.allocated_objects.saturating_add(later.allocated_objects);
        self.live_bytes = self.live_bytes.saturating_add(later.live_bytes);
        self.live_objects = self.live_objects.saturating_add(later.live_objects);
    }
}

/// One finding: the sites that share their first frame outside the allocator's wrappers and, if they
/// grow, those that make the parts of their blocks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    pub frame: Frame,
    /// If that is interpreted: the function of an extension's that allocates for it.
    pub extension: Option<Frame>,
    pub kind: Kind,
    /// The gravest verdict of its sites.
    pub verdict: Verdict,
    pub reason: String,
    pub growth_bytes_per_second: f64,
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    pub growth_is_lower_bound: bool,
    pub live_bytes: u64,
    pub live_objects: u64,
    /// How many of its sites have the group's verdict.
    pub verdict_sites: u64,
    /// The live bytes of those.
    pub verdict_live_bytes: u64,
    /// The sum of its sites' credits for each type.
    pub types: Vec<Credit>,
    /// The other lines that make its parts, in report order.
    pub parts: Vec<Frame>,
    /// Ids, in report order, of its sites that the report holds.
    pub sites: Vec<String>,
}

/// What the filters left out. The process's totals still count sites that were left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub top: Option<u64>,
    pub cutoff: Option<f64>,
    pub min_age_seconds: Option<f64>,
    /// Left out by `top` or `cutoff`.
    pub omitted_sites: u64,
    pub omitted_leaking_sites: u64,
    pub omitted_live_bytes: u64,
    pub omitted_unreachable_bytes: u64,
    /// The gravest of their verdicts, and the sum of their rates.
    pub omitted_verdict: Verdict,
    pub omitted_growth_bytes_per_second: f64,
    /// The suppressions that matched.
    pub suppressed: Vec<Suppressed>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Suppressed {
    pub pattern: String,
    pub sites: u64,
    pub live_bytes: u64,
    /// The same for the heap's types, whose bytes may be those of the sites.
    pub types: u64,
    pub type_bytes: u64,
}

/// A length of time, to about three digits: `250 ms`, `12.5 s`, `3.2 h`.
pub fn span(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..180.0 => format!("{seconds:.1} s"),
        ..10_800.0 => format!("{:.1} min", seconds / 60.0),
        ..259_200.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}
