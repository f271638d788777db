//! Joins sites to the types that they make, so that a leak is one finding.

use super::{
    aimed::{self, Blame},
    evidence::Evidence,
    reading::{Rate, Reading, Sign},
};
use crate::aim::{Hunt, Kin};
use crate::model::{
    Kind, Process, Site, Verdict,
    heap::{Heap, Type},
    trend::Credit,
};

/// Gives the sites that a hunt blames their readings.
pub fn read(evidence: &Evidence, hunt: &Hunt, heap: &Heap, readings: &mut [Reading]) -> Vec<Blame> {
    let mut lines = vec![0; readings.len()];
    for (line, sites) in evidence.callers.iter().enumerate() {
        sites.iter().for_each(|&site| lines[site] = line);
    }
    let mut blames = aimed::read(hunt, heap, |site| lines[site as usize]);
    blames.sort_by(|a, b| a.site.cmp(&b.site).then(b.rate.value.total_cmp(&a.rate.value)));
    for all in blames.chunk_by(|a, b| a.site == b.site) {
        let lead = all.iter().find(|it| it.sign == Sign::Piles).unwrap_or(&all[0]);
        let rate = super::sum::growth(all, |it| (Verdict::Leaking, it.rate), f64::hypot);
        readings[lead.site as usize] = Reading { rate, ..Reading::new(lead.sign, &lead.reason) };
    }
    blames
}

/// Takes back what windows alone say against the heap's sites. They see blocks last, but can't
/// tell whether those replace older ones.
pub fn overrule_windows(evidence: &Evidence, readings: &mut [Reading]) {
    let sites = readings.iter_mut().zip(&evidence.sites);
    for (reading, _) in sites.filter(|(it, site)| it.grows() && site.kind == Kind::Heap) {
        let reason = "some of its blocks lasted, but none is known to be of a type that grows";
        *reading = Reading { rate: Rate::default(), ..Reading::new(Sign::Unseen, reason) };
    }
}

/// The figures of a site that a hunt blames are its share of the census's: its own probes saw too
/// little. The process's sites are in `SiteIndex` order.
pub fn credit_hunted(process: &mut Process, blames: &[Blame]) {
    let Process { sites, heap: Some(heap), trend, duration_seconds, from_start, .. } = process
    else {
        return;
    };
    for blame in blames {
        let Some(site) = sites.get_mut(blame.site as usize) else { continue };
        (site.live_bytes, site.live_objects, site.live_footprint_bytes) = (0, 0, 0);
        (site.live_samples, site.trend.intervals, site.trend.from_census) = (0, Vec::new(), true);
        site.trend.live_bytes_series = vec![0; trend.series_seconds.len()];
    }
    for blame in blames {
        let Some(site) = sites.get_mut(blame.site as usize) else { continue };
        let bytes = blame.rate.value * *duration_seconds;
        let objects = bytes / blame.block.0.max(1.0);
        site.live_bytes += bytes.round() as u64;
        site.live_objects += objects.round() as u64;
        site.live_footprint_bytes += (objects * blame.block.1).round() as u64;
        site.live_samples += u64::from(blame.marks);
        site.allocated_bytes = site.allocated_bytes.max(site.live_bytes);
        site.allocated_objects = site.allocated_objects.max(site.live_objects);
        let kind = heap.types.iter().find(|kind| Some(kind.number()) == blame.kind);
        let course = kind.map_or(&heap.used_bytes_series, |kind| &kind.live_bytes_series);
        let first = course.first().copied().unwrap_or(0);
        for (level, &at) in site.trend.live_bytes_series.iter_mut().zip(&trend.series_seconds) {
            let point = heap.series_seconds.partition_point(|&time| time <= at).saturating_sub(1);
            let gain = course.get(point).map_or(0, |bytes| bytes.saturating_sub(first));
            *level += (gain as f64 * blame.share * blame.block.0 / blame.block.1) as u64;
        }
        blame.kind.inspect(|&kind| credit(site, heap, kind, blame.share, *from_start));
    }
}

/// Gives each site its owner and, if it was traced throughout and grows, the types of a few of its
/// blocks. The sites are judged, and in `SiteIndex` order.
pub fn relate(process: &mut Process, kin: &Kin) {
    for (&part, &owner) in &kin.owners {
        process.sites[part as usize].trend.part_of = Some(process.sites[owner as usize].id.clone());
    }
    let Process { sites, heap: Some(heap), from_start, .. } = process else { return };
    for (site, kinds) in &kin.types {
        let site = sites.get_mut(*site as usize);
        let Some(site) =
            site.filter(|it| it.verdict <= Verdict::Suspect && it.trend.types.is_empty())
        else {
            continue;
        };
        let rounding = (site.live_footprint_bytes as f64 / site.live_bytes.max(1) as f64).max(1.0);
        let mut kinds = kinds.clone();
        kinds.sort_unstable();
        // A site of many sizes makes more types than its few examples show.
        for alike in kinds.chunk_by(|a, b| a == b) {
            let part = alike.len() as f64 / kinds.len() as f64;
            let Some(kind) = heap.types.iter().find(|kind| kind.number() == alike[0]) else {
                continue;
            };
            let rate = part * rounding * site.growth_bytes_per_second;
            if kind.verdict <= Verdict::Suspect && kind.growth_bytes_per_second > 0.0 && rate > 0.0
            {
                let share = (rate / kind.growth_bytes_per_second).min(1.0);
                credit(site, heap, alike[0], share, *from_start);
            }
        }
    }
}

fn credit(site: &mut Site, heap: &mut Heap, kind: u64, share: f64, from_start: bool) {
    let Some(kind) = heap.types.iter_mut().find(|it| it.number() == kind) else { return };
    let earlier = |kind: &Type| kind.live_bytes_series.first().copied().filter(|_| !from_start);
    kind.sites.push(site.id.clone());
    site.trend.types.push(Credit {
        type_id: kind.id.clone(),
        name: kind.title(),
        share,
        estimated_earlier_bytes: (share * earlier(kind).unwrap_or(0) as f64) as u64,
    });
}
