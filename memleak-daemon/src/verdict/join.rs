//! Joins sites to the types that they make, so that a leak is one finding.

use super::{
    aimed::{self, Blame},
    census,
    evidence::{Evidence, Facts},
    reading::{Rate, Reading, Sign},
};
use crate::aim::{Hunt, Kin};
use crate::model::{
    Kind, Language, Process, Site, Verdict,
    heap::{Heap, Type},
    trend::Credit,
};
use crate::units;

/// Of a site's blocks, or of a type's growth.
const MOST: f64 = 0.5;
/// No rounding makes a block this many times as large, nor does the spread of a site's sizes.
const WASTEFUL: u64 = 8;

/// Gives the sites that a hunt blames their readings.
pub fn read(evidence: &Evidence, hunt: &Hunt, heap: &Heap, readings: &mut [Reading]) -> Vec<Blame> {
    let mut lines = vec![0; readings.len()];
    for (line, sites) in evidence.callers.iter().enumerate() {
        sites.iter().for_each(|&site| lines[site] = line);
    }
    let mut blames = aimed::read(hunt, heap, |site| lines[site as usize]);
    if evidence.windows.is_none() {
        blames.retain(|blame| !is_in_ledger(evidence, readings, heap, blame.kind));
    }
    blames.sort_by(|a, b| a.site.cmp(&b.site).then(b.rate.value.total_cmp(&a.rate.value)));
    for all in blames.chunk_by(|a, b| a.site == b.site) {
        readings[all[0].site as usize] = reading_of(all);
    }
    blames
}

/// Of one site, by all its blames, the fastest first.
pub fn reading_of(blames: &[Blame]) -> Reading {
    let lead = blames.iter().find(|it| it.sign == Sign::Piles).unwrap_or(&blames[0]);
    let rate = super::sum::growth(blames, |it| (Verdict::Leaking, it.rate), f64::hypot);
    Reading { rate, ..Reading::new(lead.sign, &lead.reason) }
}

/// Whether sites that were traced throughout account for most of a type's growth.
fn is_in_ledger(evidence: &Evidence, readings: &[Reading], heap: &Heap, kind: Option<u64>) -> bool {
    let Some(kind) = kind.and_then(|id| heap.kind(id)) else { return true };
    let growing = readings.iter().zip(&evidence.sites).filter(|(reading, _)| reading.grows());
    let traced =
        growing.map(|(reading, site)| reading.rate.value * site.share_of(|it| it == kind.number()));
    traced.sum::<f64>() >= MOST * kind.growth_bytes_per_second
}

/// Takes back the growth of the sites whose blocks only wait for a collector, or are objects of a
/// class that does not grow so. Those replace older ones, whose frees no ledger can match.
pub fn overrule_by_types(evidence: &Evidence, heap: &Heap, readings: &mut [Reading]) {
    for (reading, site) in readings.iter_mut().zip(&evidence.sites).filter(|it| it.0.grows()) {
        let mostly =
            |is: &dyn Fn(&Type) -> bool| site.share_of(|id| heap.kind(id).is_some_and(is)) > MOST;
        let rests = |kind: &Type| {
            (kind.language != Language::Native
                && kind.verdict != Verdict::Unknown
                && !kind.growth_is_lower_bound)
                && Rate::of(kind).high() < MOST * reading.rate.value
        };
        if mostly(&census::is_garbage) {
            *reading = census::garbage();
        } else if mostly(&rests) {
            *reading = Reading::new(
                Sign::Rests,
                "its objects replace older ones: their class gains far less",
            );
        }
    }
}

/// Where the heap grows by ever larger blocks, the one site that holds the largest has its reading.
/// A site sees only the few steps since attaching.
pub fn blame_for_steps(evidence: &Evidence, heap: &Heap, readings: &mut [Reading]) {
    let largest = heap.largest_block_bytes().unwrap_or(0) as f64;
    let has_it = |it: &(&mut Reading, &Facts)| {
        it.1.kind == Kind::Heap && it.1.largest as f64 >= Credit::MOST * largest
    };
    let mut makers = readings.iter_mut().zip(&evidence.sites).filter(has_it);
    if (heap.overall_growth_is_lower_bound && heap.overall_verdict == Verdict::Leaking)
        && heap.overall_part_of.is_none()
        && let (Some((reading, _)), None) = (makers.next(), makers.next())
    {
        let reason = format!("it made the largest block, and the heap {}", heap.reason);
        *reading = Reading { rate: Rate::of_the_rest(heap), ..Reading::new(Sign::Piles, reason) };
    }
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
        let rounding = match count_in_full(site, kinds, heap) {
            true => 1.0,
            false => (site.live_footprint_bytes as f64 / site.live_bytes.max(1) as f64).max(1.0),
        };
        let mut kinds = kinds.clone();
        kinds.sort_unstable();
        // A site of many sizes makes more types than its few examples show.
        for alike in kinds.chunk_by(|a, b| a == b) {
            let part = alike.len() as f64 / kinds.len() as f64;
            let Some(kind) = heap.kind(alike[0]) else {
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

/// A block that `realloc` has shrunk may keep far more than was asked for: a whole page, if it has a
/// mapping of its own. If the site's blocks do, its rate becomes what they take.
fn count_in_full(site: &mut Site, kinds: &[u64], heap: &Heap) -> bool {
    let least =
        |id: &u64| heap.kind(*id).filter(|it| it.name.is_none()).map(|it| it.smallest_block_bytes);
    let each = kinds.iter().map(least).min().flatten().unwrap_or(0);
    let taken = each.saturating_mul(site.live_objects);
    let is_wasteful = site.kind == Kind::Heap
        && site.live_bytes > 0
        && taken / WASTEFUL > site.live_footprint_bytes;
    if is_wasteful {
        let scale = taken as f64 / site.live_bytes as f64;
        site.growth_bytes_per_second *= scale;
        site.trend.growth_uncertainty_bytes_per_second.iter_mut().for_each(|it| *it *= scale);
        site.live_footprint_bytes = taken;
        site.trend.reason +=
            &format!("; each takes {} from the allocator", units::bytes(each as f64));
    }
    is_wasteful
}

fn credit(site: &mut Site, heap: &mut Heap, kind: u64, share: f64, from_start: bool) {
    let Some(kind) = heap.types.iter_mut().find(|it| it.number() == kind) else { return };
    let earlier = |kind: &Type| {
        let held =
            kind.main_holder().and_then(|it| Some(it.bytes.saturating_sub(it.gained_bytes?)));
        held.or(kind.live_bytes_series.first().copied()).filter(|_| !from_start)
    };
    kind.sites.push(site.id.clone());
    site.trend.types.push(Credit {
        type_id: kind.id.clone(),
        name: kind.title(),
        share,
        estimated_earlier_bytes: (share * earlier(kind).unwrap_or(0) as f64) as u64,
    });
}
