//! What a report and a map have in common.

use crate::model::{
    Process, Report,
    heap::Heap,
    memory::{MemoryMap, Usage},
    runtime::Runtime,
};

/// A process as one of the two files shows it.
pub struct Side<'a> {
    pub(super) pid: u32,
    pub(super) comm: &'a str,
    /// In seconds since the Unix epoch; zero if unknown.
    pub(super) taken_at: f64,
    pub(super) categories: &'a [Usage],
    pub(super) runtime: Option<&'a Runtime>,
    /// None for a map.
    pub(super) report: Option<&'a Process>,
}

impl<'a> Side<'a> {
    pub fn of_report(report: &'a Report) -> Vec<Self> {
        let side = |process: &'a Process| Self {
            pid: process.pid,
            comm: &process.comm,
            taken_at: process.started_at + process.duration_seconds,
            categories: process
                .memory
                .category_series
                .last()
                .map_or(&[], |point| &point.categories),
            runtime: process.heap.as_ref().and_then(|heap| heap.runtime.as_ref()),
            report: Some(process),
        };
        report.processes.iter().map(side).collect()
    }

    pub fn of_map(map: &'a MemoryMap) -> Vec<Self> {
        vec![Self {
            pid: map.pid,
            comm: &map.comm,
            taken_at: map.taken_at,
            categories: &map.categories,
            runtime: map.runtime.as_ref(),
            report: None,
        }]
    }

    /// Its report, if that had probes.
    pub(super) fn trace(&self) -> Option<&'a Process> {
        self.report.filter(|report| !report.census_only)
    }

    pub(super) fn heap(&self) -> Option<&'a Heap> {
        self.report?.heap.as_ref()
    }
}

pub(super) fn minus(new: u64, old: u64) -> i64 {
    (i128::from(new) - i128::from(old)).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
