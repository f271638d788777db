//! Gathers judged sites into findings, and those into the process's verdict.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    census,
    headline::headline,
    reading::Rate,
    sum::{growth, order},
};
use crate::model::{Cause, Frame, Kind, Process, Site, Verdict, trend::Group};

/// A line of code: copies that the compiler made of it have other offsets, and still belong together.
#[derive(PartialEq, Eq, Hash)]
struct Key(Kind, Option<Arc<str>>, Option<Arc<str>>, Option<Arc<str>>, Option<u64>);

fn key(site: &Site) -> Key {
    let Frame { function, file, module, line, offset, .. } =
        site.caller().cloned().unwrap_or_default();
    Key(site.kind, function, file, module, line.map(u64::from).or(offset))
}

/// The places in `sites` of each group's members, in order of first appearance.
pub fn callers(sites: &[Site]) -> Vec<Vec<usize>> {
    let mut places = FxHashMap::default();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let place = *places.entry(key(site)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(index);
    }
    groups
}

/// Derives the process's figures and groups from its sites and types, and puts all in report order.
///
/// It changes no site's verdict, so it may run again when a filter has taken sites out.
pub fn conclude(process: &mut Process) {
    let rank = |site: &Site| (site.verdict, site.growth_bytes_per_second, site.live_bytes);
    process.sites.sort_by(|a, b| {
        order(rank(a), rank(b))
            .then(b.allocated_bytes.cmp(&a.allocated_bytes))
            .then(a.id.cmp(&b.id))
    });
    let sites = &process.sites;
    let mut groups: Vec<_> = callers(sites)
        .iter()
        .map(|members| group(&members.iter().map(|&index| &sites[index]).collect::<Vec<_>>()))
        .collect();
    let rank = |group: &Group| (group.verdict, group.growth_bytes_per_second, group.live_bytes);
    groups.sort_by(|a, b| order(rank(a), rank(b)));

    let trend = &mut process.trend;
    let mut gravest = groups.first().map_or(Verdict::Unknown, |group| group.verdict);
    let mut rate = growth(
        &groups,
        |group| {
            let (value, uncertainty) =
                (group.growth_bytes_per_second, group.growth_uncertainty_bytes_per_second);
            (group.verdict, Rate { value, uncertainty, at_least: group.growth_is_lower_bound })
        },
        f64::hypot,
    );
    if let Some(filter) = trend
        .filter
        .as_ref()
        .filter(|it| it.omitted_verdict <= Verdict::Suspect || gravest > Verdict::Suspect)
    {
        gravest = gravest.min(filter.omitted_verdict);
        rate.value += filter.omitted_growth_bytes_per_second;
    }
    let unjudged =
        |site: &Site| site.verdict == Verdict::Unknown && site.growth_bytes_per_second > 0.0;
    // `stable` means that memleak looked, and that nothing grows.
    trend.verdict = match gravest {
        Verdict::Leaking => Verdict::Leaking,
        _ if trend.unexplained_growth.is_some() => Verdict::Suspect,
        Verdict::Stable if trend.blind_spot.is_some() || sites.iter().any(unjudged) => {
            Verdict::Unknown
        }
        other => other,
    };
    (trend.growth_bytes_per_second, trend.growth_uncertainty_bytes_per_second) =
        (rate.value, rate.uncertainty);
    trend.growth_is_lower_bound = rate.at_least || trend.unexplained_growth.is_some();
    trend.groups = groups;
    census::conclude(process);
    process.cause = census::cause(process);
    if let Some(heap) = &mut process.heap {
        let is_kept = process.cause == Some(Cause::Allocator);
        heap.remedy = census::remedy(heap, process.pid).filter(|_| is_kept);
    }
    process.trend.reason = headline(process);
}

/// `sites` are in report order, and there is at least one.
fn group(sites: &[&Site]) -> Group {
    let first = sites[0];
    let alike = &sites[..sites.partition_point(|site| site.verdict == first.verdict)];
    let sum = |sites: &[&Site], figure: fn(&Site) -> u64| {
        sites.iter().map(|site| figure(site)).fold(0, u64::saturating_add)
    };
    let of_site = |site: &&Site| {
        let (value, uncertainty) =
            (site.growth_bytes_per_second, site.trend.growth_uncertainty_bytes_per_second);
        (site.verdict, Rate { value, uncertainty, at_least: site.trend.growth_is_lower_bound })
    };
    // The stacks of one line of code rise and fall together.
    let rate = growth(sites, of_site, |a, b| a + b);
    Group {
        frame: first.caller().cloned().unwrap_or_default(),
        kind: first.kind,
        verdict: first.verdict,
        reason: first.trend.reason.clone(),
        growth_bytes_per_second: rate.value,
        growth_uncertainty_bytes_per_second: rate.uncertainty,
        growth_is_lower_bound: rate.at_least,
        live_bytes: sum(sites, |site| site.live_bytes),
        live_objects: sum(sites, |site| site.live_objects),
        verdict_sites: alike.len() as u64,
        verdict_live_bytes: sum(alike, |site| site.live_bytes),
        sites: sites.iter().map(|site| site.id.clone()).collect(),
    }
}
