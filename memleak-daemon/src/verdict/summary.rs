//! Gathers judged sites into findings, and those into the process's verdict.

use std::{cmp::Ordering, sync::Arc};

use rustc_hash::FxHashMap;

use super::{headline::headline, reading::Rate};
use crate::model::{Frame, Kind, Process, Site, Verdict, trend::Group};

/// Lower bounds below this share of the measured rates only widen the interval of their sum.
const SLIGHT: f64 = 0.1;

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

/// Derives the process's figures and groups from its sites, and puts both in report order.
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
    process.trend.reason = headline(process);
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

/// The sum of the rates of the findings or, with none, of all: the noise of healthy sites must not
/// drown a leak. `add` joins two errors.
fn growth<T>(items: &[T], read: impl Fn(&T) -> (Verdict, Rate), add: fn(f64, f64) -> f64) -> Rate {
    let is_finding = |(verdict, _): &(Verdict, Rate)| *verdict <= Verdict::Suspect;
    let any = items.iter().map(&read).any(|item| is_finding(&item));
    let rates = items.iter().map(&read).filter(|item| !any || is_finding(item)).map(|item| item.1);
    let sum =
        |open| rates.clone().filter(|it| it.at_least == open).fold(0.0, |sum, it| sum + it.value);
    let (measured, bounds) = (sum(false), sum(true));
    let uncertainty = rates.clone().filter_map(|rate| rate.uncertainty).reduce(add);
    match uncertainty {
        _ if bounds == 0.0 => Rate { value: measured, uncertainty, at_least: false },
        Some(error) if bounds < SLIGHT * measured => {
            Rate::within(measured + bounds, error + bounds)
        }
        error => Rate::at_least((measured - error.unwrap_or(0.0)).max(0.0) + bounds),
    }
}
