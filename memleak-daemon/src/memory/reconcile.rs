//! Sets what tracing saw against what the kernel counts.

use crate::{
    model::{
        Kind, Mode, Process, Site,
        memory::{Category, CategoryPoint, Reconciliation, Resident, Usage},
        runtime::Use,
    },
    units::bytes,
};

/// An allocator's slack can account for this much.
const SLACK: f64 = (512 << 10) as f64;

/// Splits the growth in resident memory. The process must have its `resident_series`.
pub fn explain(process: &mut Process) {
    let [first, .., last] = process.memory.resident_series[..] else { return };
    let grown = |figure: fn(&Resident) -> u64| {
        figure(&last.resident) as f64 - figure(&first.resident) as f64
    };
    // Little of a stack is ever resident, so stacks are measured by category and not as mappings.
    let traced = |kind| {
        process
            .sites
            .iter()
            .filter(|site| site.kind == kind && !site.maps_thread_stacks())
            .map(|site| site.live_bytes as f64)
            .sum::<f64>()
    };
    let growth = grown(Resident::bytes) + grown(|resident| resident.swap_bytes);
    let (heap, mappings) = (traced(Kind::Heap), traced(Kind::Mmap));
    let unexplained = growth - heap - mappings;
    let likely_causes = match unexplained {
        _ if unexplained.abs() < SLACK.max(0.05 * growth.abs()) => Vec::new(),
        0.0.. => surplus(process, unexplained, grown(|r| r.file_bytes), grown(|r| r.shared_bytes)),
        _ => shortfall(process),
    };
    process.memory.reconciliation = Some(Reconciliation {
        initial_resident_bytes: first.resident.bytes(),
        resident_growth_bytes: growth as i64,
        traced_heap_bytes: heap as i64,
        traced_mapping_bytes: mappings as i64,
        unexplained_bytes: unexplained as i64,
        likely_causes,
    });
}

/// Why more became resident than was traced, largest cause first.
fn surplus(process: &Process, unexplained: f64, files: f64, shared: f64) -> Vec<String> {
    let series = &process.memory.category_series;
    let grown = |category, figure: fn(Usage) -> u64| {
        let at = |point: Option<&CategoryPoint>| {
            point.map_or(0.0, |point| figure(Usage::of(category, &point.categories)) as f64)
        };
        at(series.last()) - at(series.first())
    };
    let held = |usage: Usage| usage.resident_bytes + usage.swap_bytes;
    let (stacks, more_stacks) =
        (grown(Category::ThreadStacks, held), grown(Category::ThreadStacks, |usage| usage.count));
    let rounding = |site: &Site| site.live_footprint_bytes.saturating_sub(site.live_bytes) as f64;
    let mut causes = vec![
        (stacks, format!("thread stacks ({more_stacks:+} of them)")),
        (files, "files and code read into memory".to_owned()),
        (shared, "shared memory".to_owned()),
        (
            process.sites.iter().map(rounding).sum(),
            "the allocator's headers and rounding".to_owned(),
        ),
    ];
    causes.extend(process.heap.as_ref().and_then(|heap| heap.runtime.as_ref()).map(|runtime| {
        let rate = runtime.area(Use::Heap).resident_growth_bytes_per_second.unwrap_or(0.0);
        (rate * process.duration_seconds, runtime.title(Use::Heap))
    }));
    let rest = unexplained - causes.iter().map(|cause| cause.0.max(0.0)).sum::<f64>();
    let in_heap = grown(Category::Heap, held) >= grown(Category::OtherAnonymous, held);
    let remainder = if in_heap {
        "in the heap, from no site that was seen: a leak that was missed, or free memory that is kept"
    } else {
        "in other anonymous memory, from no site that was seen"
    };
    causes.push((rest, remainder.to_owned()));
    causes.retain(|cause| cause.0 >= 0.1 * unexplained);
    causes.sort_by(|a, b| b.0.total_cmp(&a.0));
    causes
        .iter()
        .map(|(size, cause)| format!("about {}: {cause}", bytes(size.min(unexplained))))
        .collect()
}

/// Why less became resident than was traced.
fn shortfall(process: &Process) -> Vec<String> {
    let causes = [
        (true, "memory that was allocated but never touched is not resident"),
        (
            !process.from_start,
            "memory from before attaching was freed or reused, which tracing cannot see",
        ),
        (process.mode != Mode::Exact, "the traced figures are estimates"),
    ];
    causes.iter().filter(|cause| cause.0).map(|cause| cause.1.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::memory::ResidentPoint;

    const MIB: u64 = 1 << 20;

    /// A process that leaks 10 MiB, while its anonymous memory grows by `resident` and `writable`.
    fn leaking(resident: u64, writable: u64) -> Process {
        let site = Site { live_bytes: 10 * MIB, ..Site::default() };
        let mut process = Process { sites: vec![site], ..Process::default() };
        let point = |anonymous_bytes, writable_bytes| ResidentPoint {
            seconds: 0.0,
            resident: Resident { anonymous_bytes, writable_bytes, ..Resident::default() },
        };
        process.memory.resident_series =
            vec![point(MIB, MIB), point(MIB + resident, MIB + writable)];
        process
    }

    #[test]
    fn the_parts_sum_to_the_growth_and_the_largest_cause_leads() {
        let mut process = leaking(50 * MIB, 50 * MIB);
        let stacks = Usage {
            category: Category::ThreadStacks,
            count: 9,
            resident_bytes: 30 * MIB,
            ..Usage::default()
        };
        process.memory.category_series = vec![
            CategoryPoint::default(),
            CategoryPoint { seconds: 1.0, categories: vec![stacks] },
        ];
        explain(&mut process);
        let parts = process.memory.reconciliation.unwrap();
        assert_eq!((parts.traced_heap_bytes >> 20, parts.unexplained_bytes >> 20), (10, 40));
        assert_eq!(parts.likely_causes[0], "about 30.0 MiB: thread stacks (+9 of them)");
        assert!(parts.likely_causes[1].starts_with("about 10.0 MiB: in the heap, from no site"));
    }
}
