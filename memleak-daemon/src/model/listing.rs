//! What the daemon knows of each process: the result of `memleak list` and `/api/v1/processes`.

use serde::{Deserialize, Serialize};

use super::{Cause, Ended, Finding, Mode, Process, Verdict, fate::Fate, service::Service};
use crate::units;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub schema: u32,
    /// The time between the points of [`Listed::anonymous_history`].
    pub interval_seconds: f64,
    /// Trouble of the daemon's own, such as a full disk.
    pub warnings: Vec<String>,
    /// Those being traced, then the others that run and have a report or grow, then those that are
    /// gone, then the rest; each by growth, then by size.
    pub processes: Vec<Listed>,
    /// Without their pools.
    pub services: Vec<Service>,
    /// When the daemon started, in seconds since the Unix epoch.
    pub started_at: f64,
    /// Its control socket, unless commands find that by themselves.
    pub socket: Option<String>,
    pub state_dir: Option<String>,
    /// The latest reports in that folder that none of `processes` stands for, newest first.
    pub saved: Vec<SavedReport>,
}

/// The head of a report in the daemon's state folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedReport {
    /// The file's.
    pub name: String,
    pub pid: u32,
    pub comm: String,
    pub started_at: f64,
    pub duration_seconds: f64,
    pub census_only: bool,
    pub verdict: Verdict,
    pub reason: String,
    /// Null if the daemon was stopped before it could say.
    pub ended: Option<Ended>,
    pub fate: Option<Fate>,
}

impl SavedReport {
    pub fn of(name: String, report: &Process) -> Self {
        let Process { pid, started_at, duration_seconds, census_only, ended, .. } = *report;
        let (comm, verdict, reason) =
            (report.comm.clone(), report.trend.verdict, report.trend.reason.clone());
        let fate = report.fate();
        Self {
            name,
            pid,
            comm,
            started_at,
            duration_seconds,
            census_only,
            verdict,
            reason,
            ended,
            fate,
        }
    }
}

/// Its text comes from the process, and is not yet safe for a terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listed {
    pub pid: u32,
    pub comm: String,
    /// False for a program that is gone, and is listed for the sake of its report. After an exec, the
    /// new program has an entry of its own, with the same PID.
    pub running: bool,
    /// What became of it, if it is gone.
    pub fate: Option<Fate>,
    /// As its report has them. Null with no report.
    pub started_at: Option<f64>,
    pub counted_until: Option<f64>,
    /// Whether its heap is being counted with no probes: before a trace, or after one.
    pub counting: bool,
    /// The first few of its report's.
    pub findings: Vec<Finding>,
    pub executable: Option<String>,
    pub cgroup: Option<String>,
    pub container: Option<String>,
    /// The pod's UID.
    pub pod: Option<String>,
    pub pod_name: Option<String>,
    pub pod_namespace: Option<String>,
    pub container_name: Option<String>,
    /// The name of the service that it is a part of.
    pub service: Option<String>,
    pub threads: u32,
    pub resident_bytes: u64,
    /// The resident bytes that no file backs. The growth is of these.
    pub anonymous_bytes: u64,
    /// The latest values of `anonymous_bytes`, oldest first.
    pub anonymous_history: Vec<u64>,
    /// Null until enough has been seen.
    pub resident_growth_bytes_per_second: Option<f64>,
    /// Whether it keeps growing, which is what `--auto` looks for.
    pub growing: bool,
    pub limit_bytes: Option<u64>,
    pub time_to_limit_seconds: Option<f64>,
    /// Null for a process that has had no probes.
    pub trace: Option<Trace>,
    /// Null unless its heap has been counted, with probes or without.
    pub census: Option<Census>,
}

impl Listed {
    /// Whether it has probes in it now.
    pub fn traced(&self) -> bool {
        self.trace.as_ref().is_some_and(|trace| trace.ended.is_none())
    }

    pub fn has_report(&self) -> bool {
        self.trace.is_some() || self.census.is_some()
    }
}

/// The gist of what a report says of the heap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Census {
    pub ended: Option<Ended>,
    pub duration_seconds: f64,
    pub used_bytes: u64,
    pub free_resident_bytes: u64,
    /// Of `used_bytes`. Null before there is a trend.
    pub growth_bytes_per_second: Option<f64>,
    /// The process's, on all the evidence.
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    pub remedy: Option<String>,
    pub leaking_types: usize,
    /// The label of the first type, if that is leaking or suspect.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub has_baseline: bool,
}

impl Census {
    pub fn of(report: &Process, has_baseline: bool) -> Option<Self> {
        let heap = report.heap.as_ref()?;
        let finding = heap.types.first().filter(|kind| kind.verdict <= Verdict::Suspect);
        Some(Self {
            ended: report.ended,
            duration_seconds: report.duration_seconds,
            used_bytes: heap.used_bytes,
            free_resident_bytes: heap.free_resident_bytes,
            growth_bytes_per_second: heap.growth_bytes_per_second,
            verdict: report.trend.verdict,
            cause: report.cause,
            remedy: heap.remedy.clone(),
            leaking_types: heap.types.partition_point(|kind| kind.verdict == Verdict::Leaking),
            kind: finding.map(|kind| kind.label()),
            has_baseline,
        })
    }

    /// What it found, in a few words that are not yet safe for a terminal.
    pub fn finding(&self) -> Option<String> {
        let free = units::bytes(self.free_resident_bytes as f64);
        match (self.cause, &self.kind) {
            (Some(Cause::Allocator), _) => Some(format!("the allocator keeps {free} that is free")),
            (_, kind) => kind.as_ref().map(|kind| format!("type {kind}")),
        }
    }
}

/// The gist of a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    pub origin: Origin,
    pub mode: Mode,
    pub ended: Option<Ended>,
    pub duration_seconds: f64,
    pub live_bytes: u64,
    pub growth_bytes_per_second: f64,
    /// Whether the rate is only the least that it can be.
    pub growth_is_lower_bound: bool,
    /// The process's, on all the evidence.
    pub verdict: Verdict,
    pub leaking_sites: usize,
    /// The function of the first site, if that is leaking or suspect.
    pub function: Option<String>,
    pub lost_events: u64,
    pub overhead_ratio: f64,
    pub has_baseline: bool,
    /// The name of the saved report in the daemon's state folder.
    pub saved_as: Option<String>,
}

/// Why a process came to be traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// `memleak attach`.
    #[default]
    Attach,
    /// `--pid`, or a selector such as `--name`.
    Selector,
    /// `--auto`.
    Auto,
    /// `--follow-forks`.
    Fork,
}

/// A word or two on where a series of censuses stands.
pub fn counting(ended: Option<Ended>) -> String {
    match ended {
        None => "counting".to_owned(),
        Some(Ended::Duration | Ended::Signal) => "counted".to_owned(),
        Some(ended) => format!("ended ({ended})"),
    }
}

/// A word or two on where a trace stands.
pub fn standing(mode: Mode, ended: Option<Ended>) -> String {
    match ended {
        None => mode.to_string(),
        Some(Ended::Error) => "failed".to_owned(),
        Some(Ended::Duration | Ended::Signal) => "detached".to_owned(),
        Some(ended) => format!("ended ({ended})"),
    }
}
