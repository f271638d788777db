//! The report: what every format renders, and what the JSON format stores.
//!
//! Saved reports must open in every later version, so a new field needs a serde default.

mod amount;
mod blame;
pub mod cpu;
pub mod fate;
mod finding;
mod frame;
pub mod heap;
pub mod listing;
pub mod memory;
mod names;
mod report;
pub mod runtime;
pub mod scan;
pub mod service;
pub mod trend;
pub mod wrapper;

use std::sync::Arc;

pub use amount::{Amount, Nanos, SECOND, SiteIndex};
pub use blame::Purpose;
pub use finding::Finding;
pub use frame::Frame;
pub use names::{Cause, Ended, Kind, Language, Mode, Verdict};
pub use report::{Report, SCHEMA};
use serde::{Deserialize, Serialize};

/// For so many seconds any program touches new pages: if none of its allocations was seen, and if some were.
const START_UP: (f64, f64) = (2.0, 10.0);

/// One program image of one process, from attaching until the report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub comm: String,
    pub executable: Option<String>,
    #[serde(default)]
    pub allocators: Vec<String>,
    /// The coarsest mode that was used.
    pub mode: Mode,
    pub ended: Option<Ended>,
    /// Null while its program runs, as far as is known.
    #[serde(default)]
    pub fate: Option<fate::Fate>,
    /// If censuses went on after the probes came out: when the last was taken, in seconds since the
    /// Unix epoch. The verdicts, the rates and the heap are as of then.
    #[serde(default)]
    pub counted_until: Option<f64>,
    /// Whether it is an installed program that a command under `--fail-on` only made use of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tool: bool,
    /// Null if it had no children but those that were traced.
    #[serde(default)]
    pub untraced_children: Option<Children>,
    /// When tracing began, in seconds since the Unix epoch.
    #[serde(default)]
    pub started_at: f64,
    #[serde(default)]
    pub duration_seconds: f64,
    /// Whether tracing began before the program's first allocation.
    #[serde(default)]
    pub from_start: bool,
    pub lost_events: u64,
    /// `lost_events` by reason.
    #[serde(default)]
    pub lost_by_reason: std::collections::BTreeMap<String, u64>,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub live_bytes: u64,
    pub live_objects: u64,
    #[serde(default)]
    pub overhead: Overhead,
    #[serde(flatten)]
    pub trend: trend::ProcessTrend,
    #[serde(flatten)]
    pub memory: memory::ProcessMemory,
    #[serde(flatten)]
    pub scan: scan::ProcessScan,
    /// Whether no probe was placed. There are no sites then, and the live figures are the heap's.
    #[serde(default)]
    pub census_only: bool,
    /// The core file that was read in place of the process.
    #[serde(default)]
    pub core_file: Option<String>,
    /// Null if no census was taken, or no allocator was understood.
    #[serde(default)]
    pub heap: Option<heap::Heap>,
    /// Where the growth is or, with none, where most of the memory is.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// One for each leak, gravest and fastest first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// With `--cpu`: the stacks at which its threads were running, the commonest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Vec<cpu::Stack>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_sampling: Option<cpu::Sampling>,
    #[serde(default)]
    pub modules: Vec<ModuleFile>,
    pub sites: Vec<Site>,
}

impl Process {
    /// With no probes, the allocators and the live figures are the heap's.
    pub fn count_heap(&mut self) {
        if let Some(heap) = &self.heap {
            self.allocators = heap.allocators.iter().map(|it| it.name.clone()).collect();
            (self.live_bytes, self.live_objects) = (heap.used_bytes, heap.used_objects);
        }
    }

    /// Whether its findings with lines account for most of a type's growth.
    pub fn has_lines_for(&self, kind: &heap::Type) -> bool {
        let findings = self.trend.groups.iter().filter(|group| group.verdict <= kind.verdict);
        let credits = findings.flat_map(|group| &group.types).filter(|it| it.type_id == kind.id);
        credits.map(|credit| credit.share).sum::<f64>() >= trend::Credit::MOST
    }

    /// The same for the growth that no one type shows.
    pub fn has_lines_for_the_rest(&self, heap: &heap::Heap) -> bool {
        let findings = self.trend.groups.iter().filter(|it| it.verdict <= heap.overall_verdict);
        let found: f64 =
            findings.filter(|it| it.kind == Kind::Heap).map(|it| it.growth_bytes_per_second).sum();
        let types =
            heap.types.iter().filter(|it| it.verdict == Verdict::Leaking && self.has_lines_for(it));
        let left = found - types.map(|kind| kind.growth_bytes_per_second).sum::<f64>();
        left >= trend::Credit::MOST * heap.overall_growth_bytes_per_second
    }

    /// The rate at which it grows for no reason that was seen, unless it may only be starting.
    pub fn unseen_growth(&self) -> Option<f64> {
        let start_up = if self.sites.is_empty() { START_UP.0 } else { START_UP.1 };
        let is_starting = self.from_start && self.duration_seconds < start_up;
        let is_excused = is_starting || self.cause == Some(Cause::Allocator);
        self.trend.unexplained_growth.filter(|_| !is_excused).map(|it| it.resident_bytes_per_second)
    }

    /// Whether `--top` or `--cutoff` has left a leak out of it.
    pub fn omits_leaks(&self) -> bool {
        self.trend.filter.as_ref().is_some_and(|it| it.omitted_leaking_sites > 0)
            || self.heap.as_ref().is_some_and(|it| it.omitted.leaking_types > 0)
    }

    /// A sentence with no full stop.
    pub fn how_to_trace_children(&self) -> String {
        match self.from_start {
            true => "--follow-forks traces a command's children, unless a warning says why not"
                .to_owned(),
            false => format!("`memleak trace --tree {}` traces them all", self.pid),
        }
    }

    /// When the probes came out or the last census was taken, in seconds since the Unix epoch.
    pub fn seen_until(&self) -> f64 {
        if self.started_at > 0.0 { self.started_at + self.duration_seconds } else { 0.0 }
    }

    /// An older report has no `fate`, and says only why it ended.
    pub fn fate(&self) -> Option<fate::Fate> {
        self.fate.clone().or_else(|| fate::Fate::of(self.ended?, self.seen_until()))
    }

    /// Whether advice that needs a running process can be followed.
    pub fn is_live(&self) -> bool {
        self.core_file.is_none() && !self.has_exited()
    }

    /// Whether its program is gone.
    pub fn has_exited(&self) -> bool {
        self.fate().is_some()
    }

    /// Its mode, or `census` if it had no probes.
    pub fn method(&self) -> &'static str {
        if self.census_only { "census" } else { self.mode.as_str() }
    }

    /// Sets its unreachable bytes from those of its sites or, with no probes, of its types, listed
    /// or not, if it has been scanned.
    pub fn sum_unreachable(&mut self) {
        let listed = self.scanned().filter_map(|scan| scan.unreachable_bytes);
        let omitted = match self.heap.as_ref().filter(|_| self.census_only) {
            Some(heap) => heap.omitted.unreachable_bytes,
            None => self.trend.filter.as_ref().map_or(0, |it| it.omitted_unreachable_bytes),
        };
        let sum = listed.fold(omitted, u64::saturating_add);
        self.scan.unreachable_bytes = self.scan.summary.is_some().then_some(sum);
    }

    /// Bytes to which a scan found no pointer, and whose loss it could not confirm.
    pub fn unconfirmed_bytes(&self) -> u64 {
        let details = self.scanned().filter_map(|scan| scan.detail.as_ref());
        details.map(|detail| detail.unconfirmed_bytes).fold(0, u64::saturating_add)
    }

    fn scanned(&self) -> impl Iterator<Item = &scan::SiteScan> {
        let types = self.heap.iter().filter(|_| self.census_only).flat_map(|heap| &heap.types);
        self.sites.iter().map(|site| &site.scan).chain(types.map(|kind| &kind.scan))
    }
}

/// A process's descendants that were not traced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Children {
    pub count: u64,
    /// Those whose resident memory kept growing. Ascending.
    pub growing_pids: Vec<u32>,
}

/// What tracing cost the target, and what that cost in sight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overhead {
    /// The estimated share of its time that the process, or its worst-off thread, lost in all.
    pub ratio: f64,
    /// The same over the last ten seconds or so.
    pub recent_ratio: f64,
    pub budget: Option<f64>,
    /// The mode in use at the time of the report.
    pub current_mode: Mode,
    /// The share of the time for which the heap was probed.
    pub observed_ratio: f64,
    /// The mean bytes between samples now; null when every allocation is recorded.
    pub sample_interval_bytes: Option<u64>,
    /// A slower leak than this could have gone unseen. Null in exact mode.
    pub smallest_visible_leak: Option<VisibleLeak>,
    /// Null unless probes have been aimed at the calls that may make what grows.
    pub aim: Option<Aim>,
}

/// How the calls were last probed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aim {
    pub since_seconds: f64,
    /// All the time; in windows; and only through the allocator, by their size.
    pub cold_calls: u64,
    pub hot_calls: u64,
    pub sieved_calls: u64,
    /// The places at which an interpreter makes its objects, if those were probed.
    pub birthplaces: u64,
}

impl Aim {
    pub fn since(at: Nanos) -> Self {
        Self { since_seconds: at as f64 / SECOND as f64, ..Self::default() }
    }
}

/// To be seen, a leak must reach both rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VisibleLeak {
    pub bytes_per_second: f64,
    pub objects_per_second: f64,
}

/// One call stack that allocates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub id: String,
    pub kind: Kind,
    pub live_bytes: u64,
    pub live_objects: u64,
    pub allocated_bytes: u64,
    pub allocated_objects: u64,
    /// An estimate of `live_bytes` with the allocator's rounding and headers.
    #[serde(default)]
    pub live_footprint_bytes: u64,
    /// Address space mapped with no access. It is not part of `live_bytes`.
    #[serde(default)]
    pub reserved_bytes: u64,
    /// How many recorded blocks the live figures rest on.
    #[serde(default)]
    pub live_samples: u64,
    #[serde(default)]
    pub growth_bytes_per_second: f64,
    #[serde(default)]
    pub verdict: Verdict,
    #[serde(flatten)]
    pub trend: trend::SiteTrend,
    #[serde(flatten)]
    pub scan: scan::SiteScan,
    /// Allocations by size, ascending; empty buckets are left out.
    #[serde(default)]
    pub sizes: Vec<SizeBucket>,
    /// The first few threads seen to allocate here.
    #[serde(default)]
    pub threads: Vec<Thread>,
    pub stack_complete: bool,
    /// Innermost first, from the allocator's caller.
    pub frames: Arc<[Frame]>,
}

impl Site {
    /// Counts only this much of its live bytes, and cuts the figures that are part of them to fit.
    pub fn narrow_to(&mut self, bytes: u64) {
        let share = bytes as f64 / self.live_bytes.max(1) as f64;
        self.live_bytes = bytes;
        self.live_footprint_bytes = (share * self.live_footprint_bytes as f64).round() as u64;
        self.scan.unreachable_bytes = self.scan.unreachable_bytes.min(Some(bytes));
    }

    /// The bytes and blocks of at least an age, if it has gained them evenly over `seconds`.
    pub fn evenly_older(&self, age: f64, seconds: f64) -> (u64, u64) {
        let older = |live: u64| (live as f64 * (1.0 - age / seconds).max(0.0)) as u64;
        (older(self.live_bytes), older(self.live_objects))
    }
}

/// Blocks of more than half of `up_to_bytes`, and at most that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeBucket {
    pub up_to_bytes: u64,
    pub allocated_objects: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// Null when memleak runs inside a PID namespace. With `name` null too, the entry sums all
    /// further threads.
    pub tid: Option<u32>,
    pub name: Option<String>,
    pub allocated_objects: u64,
}

/// An ELF file that the process had mapped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleFile {
    pub path: String,
    pub build_id: Option<String>,
}
