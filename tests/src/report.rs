//! The JSON report as a user's script would read it, apart from memleak's own types.
//!
//! Fields that are not named here are reached by indexing: `site["held_by"][0]["root"]`.

use std::{fmt::Write, ops::Index};

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub processes: Vec<Process>,
    #[serde(default)]
    pub services: Vec<Value>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub comm: String,
    pub allocators: Vec<String>,
    pub mode: String,
    pub ended: Option<String>,
    pub lost_events: u64,
    pub warnings: Vec<String>,
    pub live_bytes: u64,
    pub live_objects: u64,
    pub sites: Vec<Site>,
    #[serde(default)]
    pub cpu: Vec<Sampled>,
    #[serde(flatten)]
    rest: Value,
}

/// One of a process's `cpu`.
#[derive(Clone, Debug, Deserialize)]
pub struct Sampled {
    pub samples: u64,
    pub stack_complete: bool,
    pub frames: Vec<Frame>,
}

impl Sampled {
    pub fn has(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.is(function))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Site {
    pub id: String,
    pub kind: String,
    pub live_bytes: u64,
    pub live_objects: u64,
    pub allocated_bytes: u64,
    pub allocated_objects: u64,
    pub reserved_bytes: u64,
    pub growth_bytes_per_second: f64,
    pub verdict: String,
    pub stack_complete: bool,
    pub frames: Vec<Frame>,
    #[serde(flatten)]
    rest: Value,
}

/// One of a process's `groups`.
#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub frame: Frame,
    pub verdict: String,
    pub growth_bytes_per_second: f64,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    pub inlined: bool,
    pub offset: Option<u64>,
    pub language: Option<String>,
}

impl Report {
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        let report: Self = serde_json::from_str(json)
            .unwrap_or_else(|error| panic!("bad report: {error}\n{json}"));
        assert_eq!(report.schema, 1);
        report
    }

    /// The report's only process.
    #[track_caller]
    pub fn process(&self) -> &Process {
        let names: Vec<_> = self.processes.iter().map(|each| (each.pid, &each.comm)).collect();
        assert_eq!(names.len(), 1, "expected one process: {names:?}");
        &self.processes[0]
    }

    /// The report's only service.
    #[track_caller]
    pub fn service(&self) -> &Value {
        assert_eq!(self.services.len(), 1, "expected one service");
        &self.services[0]
    }

    /// The process with this PID; after an exec, its last program image.
    #[track_caller]
    pub fn process_with(&self, pid: u32) -> &Process {
        let found = self.processes.iter().find(|process| process.pid == pid);
        found.unwrap_or_else(|| panic!("process {pid} is not in the report"))
    }
}

impl Process {
    /// The share of its samples that have all these functions.
    pub fn cpu_share(&self, functions: &[&str]) -> f64 {
        let with = self.cpu.iter().filter(|stack| functions.iter().all(|it| stack.has(it)));
        let samples = |stack: &Sampled| stack.samples as f64;
        with.map(samples).sum::<f64>() / self.cpu.iter().map(samples).sum::<f64>()
    }

    /// The groups that have this verdict.
    pub fn findings(&self, verdict: &str) -> Vec<Finding> {
        let groups = Vec::<Finding>::deserialize(&self["groups"]).expect("groups");
        groups.into_iter().filter(|group| group.verdict == verdict).collect()
    }

    /// The sites that have `function` anywhere in their stack.
    pub fn sites_in(&self, function: &str) -> Vec<&Site> {
        self.sites.iter().filter(|site| site.has(function)).collect()
    }

    /// The only site that has `function` in its stack.
    #[track_caller]
    pub fn site(&self, function: &str) -> &Site {
        let sites = self.sites_in(function);
        assert_eq!(sites.len(), 1, "expected one site in {function}:\n{}", self.summary());
        sites[0]
    }

    /// The live bytes of all the sites that have `function` in their stack.
    pub fn live_bytes_in(&self, function: &str) -> u64 {
        self.sites_in(function).iter().map(|site| site.live_bytes).sum()
    }

    /// A line for each of the first sites, for the message of a failed assertion.
    pub fn summary(&self) -> String {
        let Self { comm, mode, lost_events, warnings, .. } = self;
        let mut text = format!("{comm}: {mode}, {lost_events} lost, warnings {warnings:?}\n");
        for site in self.sites.iter().take(40) {
            let Site { kind, verdict, live_bytes, live_objects, allocated_objects, .. } = site;
            let figures = format!("{live_bytes} B in {live_objects} of {allocated_objects}");
            let _ = writeln!(text, "{kind} {verdict} {figures}: {}", site.functions().join(" < "));
        }
        text
    }
}

impl Site {
    /// The stack's names, innermost first, with `?` for a frame that has none.
    pub fn functions(&self) -> Vec<&str> {
        self.frames.iter().map(|frame| frame.function.as_deref().unwrap_or("?")).collect()
    }

    pub fn has(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.is(function))
    }
}

impl Frame {
    /// Whether this is `function`, with or without C++ parameters or a suffix such as `.cold`.
    pub fn is(&self, function: &str) -> bool {
        let rest = self.function.as_deref().and_then(|name| name.strip_prefix(function));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '.', '@']))
    }
}

impl Index<&str> for Process {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.rest[field]
    }
}

impl Index<&str> for Site {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.rest[field]
    }
}

impl Index<&str> for Finding {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.rest[field]
    }
}
