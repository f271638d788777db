//! Gathers judged sites into findings: by their line of code, and by the structure that they make.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{reading::Rate, sum::growth};
use crate::model::{
    Frame, Kind, Language, Site, Verdict,
    trend::{Credit, Group},
};

/// A line is a part of another's structure if this share of what grows at it is.
const MOSTLY: f64 = 0.7;
/// The longest chain of owners that is followed.
const DEEPEST: usize = 64;

/// A line of code: copies that the compiler made of it have other offsets, and still belong together.
#[derive(PartialEq, Eq, Hash)]
struct Key(Kind, Option<Arc<str>>, Option<Arc<str>>, Option<Arc<str>>, Option<u64>);

fn key(kind: Kind, frame: Option<&Frame>) -> Key {
    let Frame { function, file, module, line, offset, .. } = frame.cloned().unwrap_or_default();
    Key(kind, function, file, module, line.map(u64::from).or(offset))
}

/// The places in `sites` of each line's members, in order of first appearance.
pub fn callers(sites: &[Site]) -> Vec<Vec<usize>> {
    by_line(sites, Site::caller)
}

/// The same, but for interpreted code by its innermost line, whoever wrote that.
pub fn innermost(sites: &[Site]) -> Vec<Vec<usize>> {
    by_line(sites, |site| {
        site.frames.iter().find(|it| it.language != Language::Native).or_else(|| site.caller())
    })
}

fn by_line(sites: &[Site], line: fn(&Site) -> Option<&Frame>) -> Vec<Vec<usize>> {
    let mut places = FxHashMap::default();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let place = *places.entry(key(site.kind, line(site))).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(index);
    }
    groups
}

/// `sites` are in report order.
pub fn of(sites: &[Site]) -> Vec<Group> {
    let lines = callers(sites);
    let mut members = vec![Vec::new(); lines.len()];
    for (line, head) in heads(sites, &lines).into_iter().enumerate() {
        members[head].push(line);
    }
    let frame = |line: usize| sites[lines[line][0]].caller().cloned().unwrap_or_default();
    let each = |(head, all): (usize, &Vec<usize>)| {
        let mut places: Vec<_> = all.iter().flat_map(|&line| &lines[line]).collect();
        places.sort_unstable();
        let whole = group(&Vec::from_iter(places.into_iter().map(|&place| &sites[place])));
        let (first, parts) = (&sites[lines[head][0]], all.iter().filter(|&&line| line != head));
        let reason =
            if first.verdict == whole.verdict { &first.trend.reason } else { &whole.reason };
        let (reason, parts) = (reason.clone(), parts.copied().map(frame).collect());
        let extension = first.extension().cloned();
        Group { frame: frame(head), extension, reason, parts, ..whole }
    };
    members.iter().enumerate().filter(|(_, all)| !all.is_empty()).map(each).collect()
}

/// For each line, the one at which its structure begins. Only findings are parts of each other.
fn heads(sites: &[Site], lines: &[Vec<usize>]) -> Vec<usize> {
    let findings = |line: usize| {
        lines[line].iter().map(|&site| &sites[site]).filter(|it| it.verdict <= Verdict::Suspect)
    };
    let line_of: FxHashMap<_, _> =
        (0..lines.len()).flat_map(|line| findings(line).map(move |it| (&*it.id, line))).collect();
    let head_of = |mut site: usize, by_id: &FxHashMap<&str, usize>| {
        let mut chain = vec![site];
        while let Some(&owner) = owner(&sites[site]).and_then(|id| by_id.get(id)) {
            // A ring has no head but its first member.
            if let Some(start) = chain.iter().position(|&it| it == owner) {
                return chain[start..].iter().copied().min().unwrap_or(owner);
            }
            if chain.len() == DEEPEST {
                break;
            }
            chain.push(owner);
            site = owner;
        }
        site
    };
    let growing = sites.iter().enumerate().filter(|(_, site)| site.verdict <= Verdict::Suspect);
    let by_id: FxHashMap<_, _> = growing.map(|(place, site)| (&*site.id, place)).collect();
    let head = |line: usize| {
        let mut bytes = FxHashMap::<usize, u64>::default();
        for site in findings(line) {
            let head = line_of[&*sites[head_of(by_id[&*site.id], &by_id)].id];
            let sum = bytes.entry(head).or_default();
            *sum = sum.saturating_add(site.live_bytes.max(1));
        }
        let all: f64 = bytes.values().map(|&it| it as f64).sum();
        bytes.into_iter().find(|&(_, part)| part as f64 >= MOSTLY * all).map_or(line, |it| it.0)
    };
    let heads: Vec<_> = (0..lines.len()).map(head).collect();
    // A line that is mostly a part itself heads no finding.
    (0..lines.len())
        .map(|line| Some(heads[line]).filter(|&it| heads[it] == it).unwrap_or(line))
        .collect()
}

/// The id of the site whose blocks hold this one's, by a scan or else by a few examples.
fn owner(site: &Site) -> Option<&str> {
    let lost_with = site.scan.detail.as_ref().and_then(|detail| detail.lost_with.as_ref());
    let lost_with =
        lost_with.filter(|it| it.bytes as f64 >= MOSTLY * site.scan.lost_bytes() as f64);
    lost_with.map(|share| &*share.site).or(site.trend.part_of.as_deref())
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
    // The stacks of one line of code, and the parts of one structure, rise and fall together.
    let rate = growth(sites, of_site, |a, b| a + b);
    Group {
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
        types: credits(sites),
        sites: sites.iter().map(|site| site.id.clone()).collect(),
        ..Group::default()
    }
}

fn credits(sites: &[&Site]) -> Vec<Credit> {
    let (mut sums, mut places) = (Vec::<Credit>::new(), FxHashMap::default());
    for credit in sites.iter().flat_map(|site| &site.trend.types) {
        let place = *places.entry(&credit.type_id).or_insert(sums.len());
        let Some(sum) = sums.get_mut(place) else {
            sums.push(credit.clone());
            continue;
        };
        sum.share = (sum.share + credit.share).min(1.0);
        sum.estimated_earlier_bytes =
            sum.estimated_earlier_bytes.saturating_add(credit.estimated_earlier_bytes);
    }
    sums
}
