//! Sums the processes of one role into a report of the usual shape.

use std::collections::BTreeMap;

use super::{
    life::{Life, Role},
    lines,
    tally::{Part, Tally, spliced, tally},
};
use crate::{
    model::{
        Kind, Mode, Process, Purpose, Site, Verdict,
        heap::{Heap, Type},
        service::Pool,
        trend::ProcessTrend,
    },
    verdict::{
        census::is_garbage,
        decide::Judgement,
        reading::Rate,
        structures::{gather, mark_parts},
        summary::conclude,
    },
};

/// Of the sites, and of the types, that are no findings.
const MOST_AT_REST: usize = 20;
/// The heap as a whole is counted in blocks of this size, since many types wander a little.
const HEAP_GRAIN: f64 = (64 << 10) as f64;
/// A site's new blocks may only replace older ones, unless the heap gains this share of them.
const NO_ROOM_TAKEN: f64 = 0.25;

/// `None` if none of them has been watched.
pub fn pool(role: &Role) -> Option<Pool> {
    let latest = &role.lives.last()?.report;
    let mut sum = Process {
        pid: latest.pid,
        comm: latest.comm.clone(),
        executable: latest.executable.clone(),
        mode: role.lives.iter().map(|it| it.report.mode).max()?,
        census_only: role.lives.iter().all(|it| it.report.census_only),
        duration_seconds: latest.duration_seconds.max(role.lifespan.unwrap_or(0.0) / 2.0),
        lost_events: role.lives.iter().map(|it| it.report.lost_events).fold(0, u64::saturating_add),
        heap: heap(role),
        ..Process::default()
    };
    add_sites(role, &mut sum);
    lines::add(role, &mut sum);
    scale(&mut sum, role.processes as f64);
    gather(&mut sum);
    let speaking = || {
        role.lives
            .iter()
            .filter(|it| role.trusts(it) && !it.has_exited())
            .map(|it| &it.report.trend)
    };
    let is_blind = role.lives.iter().all(|it| it.report.trend.blind_spot.is_some());
    sum.trend = ProcessTrend {
        unexplained_growth: speaking().find_map(|it| it.unexplained_growth),
        blind_spot: latest.trend.blind_spot.clone().filter(|_| is_blind),
        ..ProcessTrend::default()
    };
    sum.live_bytes = sum.sites.iter().map(|site| site.live_bytes).fold(0, u64::saturating_add);
    conclude(&mut sum);
    trim(&mut sum);
    Some(Pool { processes: role.processes, watched: role.lives.len() as u64, sum })
}

/// Each item, by its id, with what each of the lives has of it.
fn by_id<'a, T>(
    lives: &[&'a Life],
    items: impl Fn(&'a Process) -> &'a [T],
    id: fn(&T) -> &str,
) -> impl Iterator<Item = Vec<Option<&'a T>>>
where
    T: 'a,
{
    let mut all = BTreeMap::<&str, Vec<_>>::new();
    for (place, life) in lives.iter().enumerate() {
        for item in items(&life.report) {
            all.entry(id(item)).or_insert_with(|| vec![None; lives.len()])[place] = Some(item);
        }
    }
    all.into_values()
}

/// What all the role's processes hold, by the figures of the `lives`. The `shared` part counts once.
fn total(
    role: &Role,
    lives: &[&Life],
    is_common: bool,
    shared: u64,
    figure: impl Fn(usize) -> u64,
) -> u64 {
    let mut places = Vec::from_iter((0..lives.len()).filter(|&it| !lives[it].has_exited()));
    if places.is_empty() {
        places.extend(lives.len().checked_sub(1));
    }
    let own: f64 = places.iter().map(|&it| figure(it).saturating_sub(shared) as f64).sum();
    let scale = if is_common { role.processes as f64 / places.len().max(1) as f64 } else { 1.0 };
    ((own * scale) as u64)
        .saturating_add(places.iter().map(|&it| figure(it).min(shared)).max().unwrap_or(0))
}

fn counted(role: &Role) -> (Vec<&Life>, Vec<&Heap>) {
    role.lives.iter().filter_map(|life| Some((life, life.report.heap.as_ref()?))).unzip()
}

fn wholes<'a>(lives: &[&'a Life], heaps: &[&'a Heap]) -> Vec<Part<'a>> {
    let part = |(&life, &heap): (&&'a Life, &&'a Heap)| Part {
        life,
        verdict: heap.overall_verdict,
        reason: &heap.reason,
        rate: Rate::of_the_rest(heap),
        series: (&heap.series_seconds, &heap.used_bytes_series),
    };
    lives.iter().zip(heaps).map(part).collect()
}

/// Its rates are an average process's.
fn heap(role: &Role) -> Option<Heap> {
    let (lives, heaps) = counted(role);
    let (latest, parent) = (*heaps.last()?, role.parent.as_ref().and_then(|it| it.heap.as_ref()));
    // Such a runtime grows for minutes, and only a process's own verdict allows for that.
    let warming = latest
        .runtime
        .as_ref()
        .is_some_and(|it| it.warms_up())
        .then_some("the runtime may still be warming up");
    let of_type = |kinds: Vec<Option<&Type>>| {
        let part = |place: usize| {
            let absent = Part::absent(lives[place], &heaps[place].series_seconds);
            let Some(kind) = kinds[place] else { return absent };
            let series =
                (absent.series.0, if is_garbage(kind) { &[][..] } else { &kind.live_bytes_series });
            Part {
                verdict: kind.verdict,
                reason: &kind.reason,
                rate: Rate::of(kind),
                series,
                ..absent
            }
        };
        let says = |it: &&&Type| {
            (it.scan.detail.is_some(), it.main_holder().is_some_and(|it| it.gained_bytes > Some(0)))
        };
        let example = *kinds.iter().flatten().max_by_key(says)?;
        let block = example.live_bytes as f64 / example.live_objects.max(1) as f64;
        let Tally { judgement: Judgement { verdict, reason, rate }, is_common } =
            tally(role, &Vec::from_iter((0..lives.len()).map(part)), block, |_| warming);
        let total = |figure: fn(&Type) -> u64| {
            let shared = parent
                .and_then(|it| it.types.iter().find(|it| it.id == example.id))
                .map_or(0, figure);
            total(role, &lives, is_common, shared, |place| kinds[place].map_or(0, figure))
        };
        Some(Type {
            verdict,
            reason,
            growth_bytes_per_second: rate.value,
            growth_uncertainty_bytes_per_second: rate.uncertainty,
            growth_is_lower_bound: rate.at_least,
            growth_objects_per_second: rate.value / block.max(1.0),
            live_bytes: total(|it| it.live_bytes),
            live_objects: total(|it| it.live_objects),
            live_bytes_series: Vec::new(),
            ages: Vec::new(),
            examples: Vec::new(),
            sites: Vec::new(),
            ..example.clone()
        })
    };
    let all = by_id(&lives, |it| it.heap.as_ref().map_or(&[], |heap| &heap.types), |it| &it.id);
    let types = Vec::from_iter(all.filter_map(of_type));
    // The whole has the growth of its types in it.
    let grain = if types.iter().any(|it| it.verdict <= Verdict::Suspect) {
        f64::INFINITY
    } else {
        HEAP_GRAIN
    };
    let Judgement { verdict, reason, rate } =
        tally(role, &wholes(&lives, &heaps), grain, |_| warming).judgement;
    let total = |figure: fn(&Heap) -> u64| {
        total(role, &lives, true, parent.map_or(0, figure), |it| figure(heaps[it]))
    };
    let mut heap = Heap {
        used_bytes: total(|it| it.used_bytes),
        used_objects: total(|it| it.used_objects),
        censuses: heaps.iter().map(|it| it.censuses).fold(0, u64::saturating_add),
        overall_verdict: verdict,
        reason,
        overall_growth_bytes_per_second: rate.value,
        overall_growth_uncertainty_bytes_per_second: rate.uncertainty,
        overall_growth_is_lower_bound: rate.at_least,
        runtime: latest.runtime.clone(),
        types,
        ..Heap::default()
    };
    mark_parts(&mut heap, lives.last()?.report.duration_seconds);
    Some(heap)
}

/// Their rates are an average process's.
fn add_sites(role: &Role, sum: &mut Process) {
    let lives = Vec::from_iter(role.lives.iter().filter(|life| !life.report.census_only));
    let (counted, heaps) = counted(role);
    let room = spliced(role, &wholes(&counted, &heaps), 0.0).rate;
    let mut modules = lines::Modules::default();
    for sites in by_id(&lives, |it| &it.sites, |it| &it.id) {
        let part = |place: usize| {
            let report = &lives[place].report;
            // Between windows, frees go unseen.
            let times =
                if report.mode == Mode::Windowed { &[][..] } else { &report.trend.series_seconds };
            let absent = Part::absent(lives[place], times);
            let Some(site) = sites[place] else { return absent };
            let is_plain = site.purpose() == Purpose::Program && !site.trend.from_census;
            let (value, uncertainty) =
                (site.growth_bytes_per_second, site.trend.growth_uncertainty_bytes_per_second);
            let rate = Rate { value, uncertainty, at_least: site.trend.growth_is_lower_bound };
            let series = (if is_plain { times } else { &[] }, &site.trend.live_bytes_series[..]);
            Part { verdict: site.verdict, reason: &site.trend.reason, rate, series, ..absent }
        };
        let says = |it: &(usize, &Site)| {
            (
                it.1.trend.part_of.is_some(),
                it.1.trend.types.len(),
                it.1.scan.held_by.is_some(),
                it.1.live_objects > 0,
            )
        };
        let all = sites.iter().enumerate().filter_map(|(place, site)| Some((place, (*site)?)));
        let Some((place, example)) = all.max_by_key(says) else { continue };
        let block = example.allocated_bytes as f64 / example.allocated_objects.max(1) as f64;
        let replaces = |rate: Rate| {
            let is_flat = room.uncertainty.is_some() && room.high() < NO_ROOM_TAKEN * rate.value;
            (example.kind == Kind::Heap && is_flat)
                .then_some("the heap did not grow, so they may replace older blocks")
        };
        let Tally { judgement, is_common } =
            tally(role, &Vec::from_iter((0..lives.len()).map(part)), block, replaces);
        let total = |figure: fn(&Site) -> u64| {
            total(role, &lives, is_common, 0, |it| sites[it].map_or(0, figure))
        };
        let mut site = Site {
            live_bytes: total(|it| it.live_bytes),
            live_objects: total(|it| it.live_objects),
            live_footprint_bytes: total(|it| it.live_footprint_bytes),
            ..modules.adopt(example, &lives[place].report)
        };
        let grows = |id: &str| {
            sum.heap
                .iter()
                .flat_map(|it| &it.types)
                .any(|it| it.id == id && it.verdict <= Verdict::Suspect)
        };
        site.trend.types.retain(|it| judgement.verdict <= Verdict::Suspect && grows(&it.type_id));
        site.trend.types.iter_mut().for_each(|it| it.estimated_earlier_bytes = 0);
        judgement.enter(&mut site);
        sum.sites.push(site);
    }
    sum.modules = modules.list;
    for site in &sum.sites {
        let kinds = sum.heap.iter_mut().flat_map(|heap| &mut heap.types);
        let made = kinds.filter(|kind| site.trend.types.iter().any(|it| it.type_id == kind.id));
        made.for_each(|kind| kind.sites.push(site.id.clone()));
    }
}

/// From an average process's rates to those of them all.
fn scale(sum: &mut Process, processes: f64) {
    let scale = |rate: &mut f64, uncertainty: &mut Option<f64>| {
        [rate].into_iter().chain(uncertainty).for_each(|it| *it *= processes)
    };
    for site in &mut sum.sites {
        scale(
            &mut site.growth_bytes_per_second,
            &mut site.trend.growth_uncertainty_bytes_per_second,
        );
    }
    let Some(heap) = &mut sum.heap else { return };
    scale(
        &mut heap.overall_growth_bytes_per_second,
        &mut heap.overall_growth_uncertainty_bytes_per_second,
    );
    for kind in &mut heap.types {
        scale(&mut kind.growth_bytes_per_second, &mut kind.growth_uncertainty_bytes_per_second);
        kind.growth_objects_per_second *= processes;
    }
}

/// They are in report order.
fn trim(sum: &mut Process) {
    sum.sites
        .truncate(sum.sites.partition_point(|it| it.verdict <= Verdict::Suspect) + MOST_AT_REST);
    if let Some(Heap { types, .. }) = &mut sum.heap {
        types.truncate(types.partition_point(|it| it.verdict <= Verdict::Suspect) + MOST_AT_REST);
    }
    conclude(sum);
}
