//! What the formats that hold only figures say of their precision.

use crate::model::{Mode, Process};

/// Why a process's figures are not exact, for the formats that have no field to say so.
pub fn caveat(process: &Process) -> Option<String> {
    let estimated = (process.mode != Mode::Exact).then(|| format!("estimated: {}", process.mode));
    let lost = (process.lost_events > 0).then(|| format!("lost events: {}", process.lost_events));
    let exact = process.heap.as_ref().is_some_and(|heap| heap.exact);
    let census = if exact { "census by type" } else { "census by type: not exact" };
    let census = process.census_only.then(|| census.to_owned());
    let parts: Vec<_> = estimated.into_iter().chain(lost).chain(census).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The same for its samples of processor time.
pub fn of_cpu(process: &Process) -> Option<String> {
    let sampling = process.cpu_sampling?;
    let lost = (sampling.lost_samples > 0).then(|| format!(", lost: {}", sampling.lost_samples));
    Some(format!("CPU samples at {} Hz{}", sampling.hertz, lost.unwrap_or_default()))
}
