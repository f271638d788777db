//! What a series of censuses says of a runtime's own memory.

use std::sync::Arc;

use super::{drift::Drift, setting::Setting};
use crate::{
    heap::series::Series,
    model::{
        Process, Site, Verdict,
        heap::{Heap, Stack, Type},
        runtime::{Runtime, Use},
        trend::{Credit, SiteTrend},
    },
    units,
    verdict::tense::{advice, grows, tense},
};

/// A category's rate is of this last share of the series, as resident memory's is.
const LATELY: f64 = 0.8;
/// So many of the types that have stacks get sites, the gravest and largest first.
const MOST_TYPES: usize = 256;

/// Gives the categories their rates. Returns how much of the growth of resident memory says nothing
/// of leaks: the heap's, if its live objects are counted.
pub fn measure(setting: &Setting, series: &Series, runtime: &mut Runtime) -> f64 {
    let since = |share: f64| setting.times[setting.point_at(1.0 - share)];
    let drift = |category: Use, share| {
        let levels = series.slack().iter().map(|slack| slack.areas[category as usize]);
        Drift::since(&Vec::from_iter(setting.times.iter().copied().zip(levels)), since(share))
    };
    for area in &mut runtime.categories {
        area.resident_growth_bytes_per_second =
            drift(area.category, LATELY).map(|drift| drift.rate);
    }
    let heap = [LATELY, LATELY / 3.0].into_iter().filter_map(|share| drift(Use::Heap, share));
    heap.map(Drift::high).filter(|_| runtime.not_counted.is_none()).fold(0.0, f64::max)
}

/// The headline of a process whose growth no type explains, or whose runtime's heap is not counted.
pub fn headline(process: &Process) -> Option<String> {
    let (heap, trend) = (process.heap.as_ref()?, &process.trend);
    let runtime = heap.runtime.as_ref()?;
    let has_findings = heap.verdict <= Verdict::Suspect
        || trend.groups.iter().any(|it| it.verdict <= Verdict::Suspect);
    let next = advice(process, &format!("Next: {}", runtime.command(process.pid)));
    let rate = |category| runtime.area(category).resident_growth_bytes_per_second.unwrap_or(0.0);
    let fastest = Use::ALL.into_iter().max_by(|a, b| rate(*a).total_cmp(&rate(*b)))?;
    match trend.unexplained_growth.filter(|_| trend.verdict == Verdict::Suspect && !has_findings) {
        Some(growth) if fastest < Use::Buffers => {
            let (rate, place) =
                (units::rate(growth.resident_bytes_per_second, None), runtime.title(fastest));
            let next = if fastest == Use::Heap {
                format!(", which may be garbage{next}")
            } else {
                String::new()
            };
            Some(format!(
                "suspect; resident memory {} at about {rate}, most of all in {place}{next}",
                grows(process)
            ))
        }
        None if trend.verdict == Verdict::Unknown && heap.censuses > 1 => {
            let change = units::rate(rate(Use::Heap), None);
            runtime.uncounted().map(|why| {
                let changes = tense(process, "changes", "changed");
                format!("unknown; {why}. Its resident memory {changes} by {change}{next}")
            })
        }
        _ => None,
    }
}

/// Whether most of what the types with the heap's verdict gain is in the runtime's heap.
pub fn has_most(heap: &Heap) -> bool {
    let growing = heap.types.iter().filter(|kind| kind.verdict == heap.verdict);
    let signed =
        |kind: &Type| kind.growth_bytes_per_second * if kind.is_collected() { 1.0 } else { -1.0 };
    let rest = if heap.overall_verdict == heap.verdict {
        heap.overall_growth_bytes_per_second
    } else {
        0.0
    };
    growing.map(signed).sum::<f64>() > rest
}

/// Gives a traced process a site for each stack that its runtime has recorded itself.
pub fn add_sites(Process { heap, sites, .. }: &mut Process) {
    let types = heap.iter_mut().flat_map(|heap| &mut heap.types);
    let mut types = Vec::from_iter(types.filter(|kind| !kind.stacks.is_empty()));
    types.sort_by_key(|kind| {
        (kind.verdict.min(Verdict::Stable), std::cmp::Reverse(kind.live_bytes))
    });
    for kind in types.into_iter().take(MOST_TYPES) {
        let stacks = std::mem::take(&mut kind.stacks);
        let listed: f64 = stacks.iter().map(|stack| stack.live_bytes as f64).sum();
        kind.sites.extend(stacks.iter().map(|stack| stack.id.clone()));
        sites.extend(
            stacks.iter().map(|stack| site(kind, stack, stack.live_bytes as f64 / listed.max(1.0))),
        );
    }
}

/// Its rate is its share of its line's.
fn site(kind: &Type, stack: &Stack, share: f64) -> Site {
    let credit =
        Credit { type_id: kind.id.clone(), name: kind.title(), share, estimated_earlier_bytes: 0 };
    let grows = kind.verdict <= Verdict::Suspect;
    Site {
        id: stack.id.clone(),
        live_bytes: stack.live_bytes,
        live_objects: stack.live_objects,
        live_footprint_bytes: stack.live_bytes,
        allocated_bytes: stack.live_bytes,
        allocated_objects: stack.live_objects,
        growth_bytes_per_second: if grows { share * kind.growth_bytes_per_second } else { 0.0 },
        verdict: kind.verdict,
        trend: SiteTrend {
            reason: kind.reason.clone(),
            growth_uncertainty_bytes_per_second: kind
                .growth_uncertainty_bytes_per_second
                .map(|it| share * it),
            growth_is_lower_bound: kind.growth_is_lower_bound,
            from_census: true,
            types: Vec::from_iter(grows.then_some(credit)),
            ..SiteTrend::default()
        },
        stack_complete: true,
        frames: Arc::clone(&stack.frames),
        ..Site::default()
    }
}
