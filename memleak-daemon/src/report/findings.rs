//! Boils a process's report down to its findings, one for each leak.

use rustc_hash::FxHashMap;

use super::holders::{keeper, main_holder};
use crate::model::{
    Finding, Frame, Kind, Language, Mode, Process, Site, Verdict,
    heap::{Heap, Type},
    service::Service,
    trend::{Credit, Group},
};

/// Brings the process's own list up to date.
pub fn enter(process: &mut Process) {
    process.findings = of(process);
}

/// Those that grow or have lost memory, gravest and fastest first. The process's own list may know
/// their lines and holders from an earlier trace.
pub fn of(process: &Process) -> Vec<Finding> {
    let sites = sites_by_id(process);
    // The daemon asks every second, and nearly all groups are at rest.
    let has_losses = process.sites.iter().any(|site| site.scan.lost_bytes() > 0)
        || process.heap.as_ref().is_some_and(|heap| heap.lost_bytes() > 0);
    let groups =
        process.trend.groups.iter().filter(|it| has_losses || it.verdict <= Verdict::Suspect);
    let lines = groups.map(|group| of_group(process, &sites, group));
    let types = process.heap.iter().flat_map(|heap| without_lines(process, heap));
    let matters = |it: &Finding| it.verdict <= Verdict::Suspect || it.lost_bytes > 0;
    let mut all = Vec::from_iter(lines.filter(|it| it.site.is_some() && matters(it)).chain(types));
    for finding in &mut all {
        let earlier = process.findings.iter().find(|it| it.is_like(finding));
        earlier.inspect(|earlier| finding.recall(earlier));
    }
    all.sort_by(|a, b| {
        let faster = b.growth_bytes_per_second.total_cmp(&a.growth_bytes_per_second);
        a.verdict.cmp(&b.verdict).then(faster)
    });
    all
}

/// Each with the sum of the processes that it is from.
pub fn of_service(service: &Service) -> impl Iterator<Item = (Finding, &Process)> {
    service.groups.iter().filter_map(|group| {
        let sum = service.pool_of(group)?;
        Some((Finding { estimated: true, ..of_group(sum, &sites_by_id(sum), group) }, sum))
    })
}

/// `file.c:88`, without the folders.
pub fn location(frame: &Frame) -> Option<String> {
    frame.location()?.rsplit('/').next().map(str::to_owned)
}

fn sites_by_id(process: &Process) -> FxHashMap<&str, &Site> {
    process.sites.iter().map(|site| (&*site.id, site)).collect()
}

fn scanned_at(process: &Process) -> Option<f64> {
    process.scan.summary.as_ref().map(|scan| process.started_at + scan.at_seconds)
}

/// The type that a finding makes the most of, or the class of which that is a part.
pub fn main_type<'a>(process: &'a Process, group: &Group) -> Option<&'a Type> {
    let heap = process.heap.as_ref()?;
    let by_id = |id: &String| heap.types.iter().find(|kind| kind.id == *id);
    let credited = group.types.iter().filter_map(|it| Some((by_id(&it.type_id)?, it.share)));
    let weight = |(kind, share): &(&Type, f64)| share * kind.growth_bytes_per_second;
    let (kind, _) = credited.rev().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
    Some(kind.part_of.as_ref().and_then(by_id).unwrap_or(kind))
}

fn of_group(process: &Process, sites: &FxHashMap<&str, &Site>, group: &Group) -> Finding {
    let members = || group.sites.iter().filter_map(|id| sites.get(&**id).copied());
    let lost = members().map(|site| site.scan.lost_bytes()).fold(0, u64::saturating_add);
    let kind = main_type(process, group);
    // A site that the census speaks for has only a few recorded blocks.
    let is_counted = members().all(|site| site.trend.from_census);
    let of_type = kind.filter(|_| is_counted).map_or(0, |kind| kind.scan.lost_bytes());
    let has_line = !group.sites.is_empty();
    let by_site = || members().find_map(|site| main_holder(&site.scan));
    Finding {
        verdict: group.verdict,
        reason: group.reason.clone(),
        site: members().next().map(|site| site.id.clone()),
        type_id: kind.map(|kind| kind.id.clone()),
        function: has_line.then(|| group.frame.label()),
        location: location(&group.frame),
        kind: kind.map(Type::title),
        holder: (kind.and_then(Type::main_holder).or_else(by_site).map(keeper))
            .or_else(|| holder_of(kind.filter(|_| lost == 0)?)),
        lost_bytes: lost.max(of_type),
        scanned_at: scanned_at(process),
        growth_bytes_per_second: group.growth_bytes_per_second,
        growth_uncertainty_bytes_per_second: group.growth_uncertainty_bytes_per_second,
        growth_is_lower_bound: group.growth_is_lower_bound,
        live_bytes: group.verdict_live_bytes,
        estimated: process.mode != Mode::Exact || is_counted,
    }
}

/// By a scan or by its runtime or, failing those, by the census's sample of what points to it.
fn holder_of(kind: &Type) -> Option<String> {
    let referrer = kind.pointed_from.first().filter(|it| it.share > 0.5);
    let referrer = referrer.filter(|it| it.type_id.as_ref() != Some(&kind.id));
    let sampled = || referrer.filter(|_| kind.scan.held_by.is_none()).map(|it| it.place(kind));
    main_holder(&kind.scan).map(keeper).or_else(sampled)
}

/// Whether a type is a finding of its own: no line accounts for it, and it is no part of a class.
pub fn stands_alone(process: &Process, heap: &Heap, kind: &Type) -> bool {
    kind.verdict <= Verdict::Suspect && !process.has_lines_for(kind) && !heap.lists_whole_of(kind)
}

/// The same for the growth that no one type shows.
pub fn rest_stands_alone(process: &Process, heap: &Heap) -> bool {
    heap.overall_verdict <= Verdict::Suspect
        && heap.overall_part_of.is_none()
        && !process.has_lines_for_the_rest(heap)
}

fn without_lines(process: &Process, heap: &Heap) -> Vec<Finding> {
    let is_lost = |kind: &Type| process.census_only && kind.scan.lost_bytes() > 0;
    let of_type = |kind: &Type| {
        let parts = heap.types.iter().filter(|it| it.part_of.as_ref() == Some(&kind.id));
        let parts: f64 = parts.map(|it| it.growth_bytes_per_second).sum();
        Finding {
            verdict: kind.verdict,
            reason: kind.reason.clone(),
            type_id: Some(kind.id.clone()),
            kind: Some(kind.title()),
            holder: holder_of(kind),
            lost_bytes: kind.scan.lost_bytes(),
            scanned_at: scanned_at(process),
            growth_bytes_per_second: kind.growth_bytes_per_second + parts,
            growth_uncertainty_bytes_per_second: kind.growth_uncertainty_bytes_per_second,
            growth_is_lower_bound: kind.growth_is_lower_bound,
            live_bytes: kind.live_bytes,
            estimated: kind.estimated,
            ..Finding::default()
        }
    };
    let rest = rest_stands_alone(process, heap).then(|| Finding {
        verdict: heap.overall_verdict,
        reason: heap.reason.clone(),
        growth_bytes_per_second: heap.overall_growth_bytes_per_second,
        growth_uncertainty_bytes_per_second: heap.overall_growth_uncertainty_bytes_per_second,
        growth_is_lower_bound: heap.overall_growth_is_lower_bound,
        live_bytes: heap.used_bytes,
        ..Finding::default()
    });
    let types = heap.types.iter().filter(|it| stands_alone(process, heap, it) || is_lost(it));
    // A line's blocks may be of such a type, though none of them was seen to be.
    let lines = process.trend.groups.iter().filter(|it| it.verdict == Verdict::Leaking);
    let unjoined = lines.filter(|it| it.kind == Kind::Heap && it.types.is_empty());
    let mut spare: f64 = unjoined.map(|it| it.growth_bytes_per_second).sum();
    let types = types.filter(|kind| {
        let rate = kind.growth_bytes_per_second;
        let is_theirs =
            kind.language == Language::Native && rate > 0.0 && spare >= Credit::MOST * rate;
        spare -= if is_theirs { rate } else { 0.0 };
        !is_theirs
    });
    let mut all = Vec::from_iter(types.map(of_type).chain(rest));
    // The sites may have overruled the census, as when those that grow are suppressed.
    all.retain(|it| it.verdict >= process.trend.verdict);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::fixture::{process, site};

    #[test]
    fn a_type_that_a_line_has_the_rate_for_is_no_second_finding() {
        let line =
            Site { growth_bytes_per_second: 1000.0, ..site(&["accept"], 9000, Verdict::Leaking) };
        let mut process = process(vec![line]);
        let kind = |(id, growth_bytes_per_second): (&str, f64)| Type {
            id: id.into(),
            verdict: Verdict::Leaking,
            growth_bytes_per_second,
            ..Type::default()
        };
        let types = [("fast", 5000.0), ("same", 1024.0), ("slow", 300.0)].map(kind).into();
        process.heap = Some(Heap { types, ..Heap::default() });
        let ids = Vec::from_iter(of(&process).into_iter().map(|it| it.type_id.unwrap_or_default()));
        assert_eq!(ids, ["fast", "", "slow"]);
    }
}
