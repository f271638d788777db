//! Gathers sites into findings, and puts both in report order.

use std::{cmp::Ordering, sync::Arc};

use rustc_hash::FxHashMap;

use crate::model::{Frame, Kind, Process, Site, Verdict, trend::Group};

/// A line of code: copies that the compiler made of it have other offsets, and still belong together.
#[derive(PartialEq, Eq, Hash)]
struct Key(Kind, Option<Arc<str>>, Option<Arc<str>>, Option<Arc<str>>, Option<u64>);

fn key(site: &Site) -> Key {
    let Frame { function, file, module, line, offset, .. } =
        site.caller().cloned().unwrap_or_default();
    Key(site.kind, function, file, module, line.map(u64::from).or(offset))
}

/// The places in `sites` of each group's members, in order of first appearance.
pub(super) fn members(sites: &[Site]) -> Vec<Vec<usize>> {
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

/// Derives the process's figures and groups from its sites, and puts both in report order.
///
/// It judges nothing itself, so it respects whoever changed a site's verdict, and may run again.
pub fn conclude(process: &mut Process) {
    let rank = |site: &Site| (site.verdict, site.growth_bytes_per_second, site.live_bytes);
    process.sites.sort_by(|a, b| {
        order(rank(a), rank(b))
            .then(b.allocated_bytes.cmp(&a.allocated_bytes))
            .then(a.id.cmp(&b.id))
    });
    let sites = &process.sites;
    let mut groups: Vec<_> = members(sites)
        .iter()
        .map(|members| group(&members.iter().map(|&index| &sites[index]).collect::<Vec<_>>()))
        .collect();
    let rank = |group: &Group| (group.verdict, group.growth_bytes_per_second, group.live_bytes);
    groups.sort_by(|a, b| order(rank(a), rank(b)));

    let trend = &mut process.trend;
    trend.verdict = groups.first().map_or(Verdict::Unknown, |group| group.verdict);
    (trend.growth_bytes_per_second, trend.growth_uncertainty_bytes_per_second) =
        growth(sites.iter());
    trend.groups = groups;
    if let Some(filter) = &trend.filter {
        trend.verdict = trend.verdict.min(filter.omitted_verdict);
        trend.growth_bytes_per_second += filter.omitted_growth_bytes_per_second;
    }
}

fn order(a: (Verdict, f64, u64), b: (Verdict, f64, u64)) -> Ordering {
    a.0.cmp(&b.0).then(b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal)).then(b.2.cmp(&a.2))
}

/// `sites` are in report order, and there is at least one.
fn group(sites: &[&Site]) -> Group {
    let first = sites[0];
    let alike = &sites[..sites.partition_point(|site| site.verdict == first.verdict)];
    let sum = |sites: &[&Site], figure: fn(&Site) -> u64| {
        sites.iter().map(|site| figure(site)).fold(0, u64::saturating_add)
    };
    let (rate, uncertainty) = growth(sites.iter().copied());
    Group {
        frame: first.caller().cloned().unwrap_or_default(),
        kind: first.kind,
        verdict: first.verdict,
        reason: first.trend.reason.clone(),
        growth_bytes_per_second: rate,
        growth_uncertainty_bytes_per_second: uncertainty,
        live_bytes: sum(sites, |site| site.live_bytes),
        live_objects: sum(sites, |site| site.live_objects),
        verdict_sites: alike.len() as u64,
        verdict_live_bytes: sum(alike, |site| site.live_bytes),
        sites: sites.iter().map(|site| site.id.clone()).collect(),
    }
}

/// The sum of the sites' rates, whose errors are taken to be independent.
fn growth<'a>(sites: impl Iterator<Item = &'a Site> + Clone) -> (f64, Option<f64>) {
    let rate = sites.clone().fold(0.0, |sum, site| sum + site.growth_bytes_per_second);
    let errors = sites.filter_map(|site| site.trend.growth_uncertainty_bytes_per_second);
    (rate, errors.reduce(f64::hypot))
}
