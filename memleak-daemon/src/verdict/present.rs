//! Keeps a finished trace's verdicts true, by the censuses that go on after it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{
    Frame, Kind, Process, Site, Verdict,
    heap::{Heap, Type},
    scan::SiteScan,
    trend::span,
};

/// Resident memory says nothing of growth in fewer points than this.
const FEWEST_POINTS: usize = 16;
const INHERITED: &str = "as an earlier trace found, it ";

/// `trace`, with the heap, the verdicts and the rates of a `count` of the same program.
pub fn carry_on(trace: &Process, count: &Process) -> Process {
    let mut now = trace.clone();
    (now.counted_until, now.fate) = (Some(count.seen_until()), count.fate());
    let counted = count.heap.as_ref().filter(|heap| heap.verdict != Verdict::Unknown);
    let is_settled = count.memory.resident_series.len() >= FEWEST_POINTS;
    if is_settled {
        now.trend.unexplained_growth = count.trend.unexplained_growth;
        now.memory.memory_limit = count.memory.memory_limit.clone();
        now.memory.time_to_limit_seconds = count.memory.time_to_limit_seconds;
        now.memory.resident_growth_bytes_per_second = count.memory.resident_growth_bytes_per_second;
    }
    let when = span((count.seen_until() - trace.seen_until()).max(0.0));
    for site in now.sites.iter_mut().filter(|site| site.verdict <= Verdict::Suspect) {
        let seen = trace.heap.as_ref().and_then(|then| by_census(site, then, counted));
        let rests = is_settled && count.trend.verdict > Verdict::Suspect;
        match seen {
            Some(share) if share > 0.0 => rescale(site, share),
            Some(_) => {
                let why =
                    format!("grew until the probes came out {when} ago, and has stopped since");
                settle(site, Verdict::Stable, why);
            }
            None if rests => {
                let why = format!(
                    "grew until the probes came out {when} ago; the census sees no growth, and might miss this"
                );
                settle(site, Verdict::Unknown, why);
            }
            None => {}
        }
    }
    if let Some(heap) = counted {
        now.heap = Some(with_lines(heap, trace.heap.as_ref()));
    }
    super::conclude(&mut now);
    // The probes' sites may explain what the census alone cannot.
    let explained =
        now.trend.groups.iter().any(|it| it.kind == Kind::Mmap && it.verdict <= Verdict::Suspect);
    if explained || now.trend.verdict > Verdict::Suspect {
        now.trend.unexplained_growth = trace.trend.unexplained_growth.filter(|_| explained);
        now.memory.time_to_limit_seconds.take_if(|_| !explained);
        super::conclude(&mut now);
    }
    now
}

/// Gives a trace that was too short for a verdict the leaks that an `earlier` one of the same program
/// had found, and that the census cannot see.
pub fn inherit(trace: &mut Process, earlier: &Process) {
    let is_unseen = |site: &&Site| site.verdict == Verdict::Leaking && site.trend.types.is_empty();
    for site in earlier.sites.iter().filter(is_unseen) {
        let mut site = site.clone();
        // They count by the earlier trace's modules and clock.
        site.frames =
            site.frames.iter().map(|it| Frame { module_index: None, ..it.clone() }).collect();
        (site.trend.live_bytes_series, site.trend.intervals) = Default::default();
        if !site.trend.reason.starts_with(INHERITED) {
            site.trend.reason.insert_str(0, INHERITED);
        }
        trace.sites.retain(|own| own.id != site.id);
        trace.sites.push(site);
    }
    super::conclude(trace);
}

/// How fast what a site makes grows `now`, as a share of how fast it did `then`. `None` if the census
/// never saw that grow.
fn by_census(site: &Site, then: &Heap, now: Option<&Heap>) -> Option<f64> {
    let is_made = |kind: &Type| site.trend.types.iter().any(|it| it.type_id == kind.id);
    let growth = |heap: &Heap, counts: &dyn Fn(&Type) -> bool, with_the_rest: bool| {
        let types = heap.types.iter().filter(|it| it.verdict <= Verdict::Suspect && counts(it));
        let has_rest = with_the_rest && heap.overall_verdict <= Verdict::Suspect;
        let rest = if has_rest { heap.overall_growth_bytes_per_second } else { 0.0 };
        types.map(|kind| kind.growth_bytes_per_second).sum::<f64>() + rest
    };
    // A line of many sizes grows now in one type, now in another. Failing its own types, it has those
    // that grew beside it.
    let has_types = growth(then, &is_made, false) >= 0.5 * site.growth_bytes_per_second;
    let grew = FxHashSet::from_iter(
        then.types.iter().filter(|it| it.verdict <= Verdict::Suspect).map(|it| &it.id),
    );
    let counts = |kind: &Type| {
        if has_types { is_made(kind) } else { grew.is_empty() || grew.contains(&kind.id) }
    };
    let rate = |heap| growth(heap, &counts, !has_types);
    let before = Some(rate(then)).filter(|&it| it > 0.0 && site.kind == Kind::Heap)?;
    // The whole heap may have grown by something else, so its rest says nothing of this site.
    Some(now.map_or(1.0, |heap| rate(heap) / before)).filter(|&share| has_types || share > 0.0)
}

fn rescale(site: &mut Site, share: f64) {
    site.growth_bytes_per_second *= share;
    site.trend.growth_uncertainty_bytes_per_second.iter_mut().for_each(|it| *it *= share);
}

/// What a scan found lost stays lost, and stays in the report, but it no longer grows.
fn settle(site: &mut Site, verdict: Verdict, reason: String) {
    (site.verdict, site.trend.reason, site.growth_bytes_per_second) = (verdict, reason, 0.0);
    (site.trend.growth_uncertainty_bytes_per_second, site.trend.growth_is_lower_bound) =
        (None, false);
    site.trend.types.clear();
}

/// The present heap, with what only probes and scans could tell of its types.
fn with_lines(now: &Heap, then: Option<&Heap>) -> Heap {
    let mut heap = now.clone();
    let known = |it: &&Type| !it.sites.is_empty() || it.scan != SiteScan::default();
    let earlier = FxHashMap::from_iter(
        then.iter().flat_map(|it| &it.types).filter(known).map(|it| (&*it.id, it)),
    );
    for kind in &mut heap.types {
        let Some(earlier) = earlier.get(&*kind.id) else { continue };
        kind.sites = earlier.sites.clone();
        if kind.scan == SiteScan::default() {
            kind.scan = earlier.scan.clone();
        }
    }
    heap
}

#[cfg(test)]
mod tests {
    use Verdict::{Leaking, Stable, Unknown};

    use super::*;
    use crate::model::trend::{Credit, Unexplained};

    fn heap(verdict: Verdict, rate: f64) -> Option<Heap> {
        let kind =
            Type { id: "1".into(), verdict, growth_bytes_per_second: rate, ..Type::default() };
        Some(Heap {
            verdict,
            overall_verdict: verdict.max(Stable),
            types: vec![kind],
            ..Heap::default()
        })
    }

    fn trace(kind: Kind) -> Process {
        let mut site =
            Site { kind, verdict: Leaking, growth_bytes_per_second: 90.0, ..Site::default() };
        let credit = Credit { type_id: "1".into(), share: 1.0, ..Credit::default() };
        site.trend.types.extend((kind == Kind::Heap).then_some(credit));
        let heap = if kind == Kind::Heap { heap(Leaking, 100.0) } else { heap(Stable, 0.0) };
        Process { sites: vec![site], heap, ..Process::default() }
    }

    fn count(verdict: Verdict, rate: f64, points: usize) -> Process {
        let mut count =
            Process { heap: heap(verdict, rate), census_only: true, ..Process::default() };
        (count.trend.verdict, count.memory.resident_series) =
            (verdict, vec![Default::default(); points]);
        count
    }

    fn outcome(trace: &Process, count: &Process) -> (Verdict, Verdict, f64) {
        let now = carry_on(trace, count);
        (now.trend.verdict, now.sites[0].verdict, now.sites[0].growth_bytes_per_second)
    }

    #[test]
    fn a_line_grows_as_its_type_does() {
        let trace = trace(Kind::Heap);
        assert_eq!(outcome(&trace, &count(Leaking, 200.0, 1)), (Leaking, Leaking, 180.0));
        assert_eq!(outcome(&trace, &count(Unknown, 0.0, 40)), (Leaking, Leaking, 90.0));
        assert_eq!(outcome(&trace, &count(Stable, 0.0, 1)), (Stable, Stable, 0.0));
    }

    #[test]
    fn mappings_go_by_resident_memory_and_are_never_called_stable_by_it() {
        let (trace, mut growing) = (trace(Kind::Mmap), count(Stable, 0.0, 40));
        assert_eq!(outcome(&trace, &count(Stable, 0.0, 2)), (Leaking, Leaking, 90.0));
        assert_eq!(outcome(&trace, &growing).1, Unknown);
        growing.trend.verdict = Verdict::Suspect;
        growing.trend.unexplained_growth = Some(Unexplained::default());
        assert_eq!(outcome(&trace, &growing), (Leaking, Leaking, 90.0));
        assert_eq!(carry_on(&trace, &growing).trend.unexplained_growth, None);
    }
}
