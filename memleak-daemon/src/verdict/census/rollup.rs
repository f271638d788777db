//! Gathers judged types into the heap's verdict, and that into the process's.

use super::runtime::has_most;
use crate::{
    model::{
        Kind, Language, Mode, Process, Verdict,
        heap::{Heap, Type},
    },
    verdict::{
        reading::Rate,
        sum::{growth, order},
    },
};

/// Sites that were traced without a gap speak for the process if they come to this share of what
/// the census found. The rest may well be the allocator's rounding.
const EXPLAINED: f64 = 0.5;

/// The process has the verdict and the rate of its sites, which the census may overrule.
pub fn conclude(process: &mut Process) {
    let Some(heap) = &mut process.heap else { return };
    let rank = |kind: &Type| {
        let rate =
            if kind.verdict <= Verdict::Suspect { kind.growth_bytes_per_second } else { 0.0 };
        (kind.verdict, rate, kind.live_bytes)
    };
    heap.types.sort_by(|a, b| order(rank(a), rank(b)).then(a.id.cmp(&b.id)));
    let gravest =
        heap.types.first().map_or(Verdict::Unknown, |it| it.verdict).min(heap.omitted.verdict);
    // Types that rest don't make up for a whole that could not be judged.
    heap.verdict = match gravest {
        Verdict::Leaking | Verdict::Suspect => gravest.min(heap.overall_verdict),
        _ => heap.overall_verdict,
    };
    let Some(heap) = process.heap.as_ref().filter(|_| leads(process)) else { return };
    let trend = &mut process.trend;
    let mappings =
        trend.groups.iter().filter(|it| it.kind == Kind::Mmap && it.verdict <= Verdict::Suspect);
    let mappings = mappings.map(|it| {
        let (value, uncertainty) =
            (it.growth_bytes_per_second, it.growth_uncertainty_bytes_per_second);
        (it.verdict, Rate { value, uncertainty, at_least: it.growth_is_lower_bound })
    });
    let all: Vec<_> = mappings.chain([(heap.verdict, rate(heap))]).collect();
    let rate = growth(&all, |item| *item, f64::hypot);
    trend.verdict = match trend.unexplained_growth {
        Some(_) => heap.verdict.min(Verdict::Suspect),
        None => heap.verdict,
    };
    trend.growth_bytes_per_second = rate.value;
    trend.growth_uncertainty_bytes_per_second = rate.uncertainty;
    trend.growth_is_lower_bound = rate.at_least || trend.unexplained_growth.is_some();
}

/// Whether the census says more than the sites do, and so speaks for the process.
pub fn leads(process: &Process) -> bool {
    let Some(heap) = &process.heap else { return false };
    let omitted = process.trend.filter.as_ref().map_or(Verdict::Unknown, |it| it.omitted_verdict);
    let by_sites = process.sites.iter().map(|site| site.verdict).fold(omitted, Verdict::min);
    let findings = process.sites.iter().filter(|site| site.verdict <= Verdict::Suspect);
    let traced: f64 = findings.map(|site| site.growth_bytes_per_second).sum();
    let suppressed =
        process.trend.filter.iter().flat_map(|it| &it.suppressed).any(|it| it.sites > 0);
    match heap.verdict {
        _ if process.census_only => true,
        Verdict::Unknown => false,
        verdict @ (Verdict::Leaking | Verdict::Suspect)
            if verdict <= by_sites && has_most(heap) =>
        {
            true
        }
        // The types' growth may be that of the sites that the user wants to hear no more of.
        Verdict::Leaking | Verdict::Suspect
            if suppressed && process.mode == Mode::Exact && is_mallocs(heap) =>
        {
            false
        }
        Verdict::Stable if by_sites >= Verdict::Stable => {
            process.mode != Mode::Exact
                || process.trend.blind_spot.is_some()
                || by_sites == Verdict::Unknown
        }
        verdict if verdict == by_sites => {
            let counted = rate(heap).value;
            counted > 0.0 && (process.mode != Mode::Exact || traced < EXPLAINED * counted)
        }
        verdict => verdict < by_sites,
    }
}

/// Whether all that grows is of blocks that the probes on `malloc` see.
fn is_mallocs(heap: &Heap) -> bool {
    let mut findings = heap.types.iter().filter(|kind| kind.verdict == heap.verdict);
    findings.all(|kind| kind.language == Language::Native)
}

/// The sum of the findings or, with none, the rate of the heap as a whole.
fn rate(heap: &Heap) -> Rate {
    let overall = Rate::of_the_rest(heap);
    // The overall rate holds every type's but those that leak.
    let mildest =
        if heap.overall_verdict <= Verdict::Suspect { Verdict::Leaking } else { Verdict::Suspect };
    let types = heap.types.iter().filter(|kind| kind.verdict <= mildest);
    let types = types.map(|kind| (kind.verdict, Rate::of(kind)));
    let omitted = Rate { value: heap.omitted.growth_bytes_per_second, ..Rate::default() };
    let omitted = Some((heap.omitted.verdict, omitted)).filter(|it| it.0 <= mildest);
    let all: Vec<_> = types.chain(omitted).chain([(heap.overall_verdict, overall)]).collect();
    // A block and what it owns leak together.
    growth(&all, |item| *item, |a, b| a + b)
}
