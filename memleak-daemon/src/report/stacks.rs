//! Gives the formats that know only stacks a census's types, as stacks of one frame.

use std::borrow::Cow;

use crate::model::{Frame, Report, Site, heap::Type, trend::SiteTrend};

/// A traced process keeps its sites alone, since its types hold the same bytes.
pub fn of_types(report: &Report) -> Cow<'_, Report> {
    if !report.processes.iter().any(|process| process.census_only) {
        return Cow::Borrowed(report);
    }
    let mut report = report.clone();
    for process in report.processes.iter_mut().filter(|process| process.census_only) {
        process.sites = process.heap.iter().flat_map(|heap| &heap.types).map(site).collect();
    }
    Cow::Owned(report)
}

fn site(kind: &Type) -> Site {
    Site {
        id: kind.id.clone(),
        live_bytes: kind.live_bytes,
        live_objects: kind.live_objects,
        growth_bytes_per_second: kind.growth_bytes_per_second,
        verdict: kind.verdict,
        trend: SiteTrend { reason: kind.reason.clone(), ..SiteTrend::default() },
        stack_complete: true,
        frames: [Frame { function: Some(kind.label().into()), ..Frame::default() }].into(),
        ..Site::default()
    }
}
