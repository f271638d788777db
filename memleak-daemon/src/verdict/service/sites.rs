//! Sums the sites of one role's processes.

use super::{
    life::Role,
    lines,
    rows::{across_forks, by_id, spread, total},
    tally::{Part, Tally, spliced, tally},
    types::{counted, wholes},
};
use crate::{
    model::{Kind, Mode, Process, Purpose, Site, Verdict},
    verdict::reading::Rate,
};

/// A site's new blocks may only replace older ones, unless the heap gains this share of them.
const NO_ROOM_TAKEN: f64 = 0.25;

/// Their rates are an average process's.
pub fn add_sites(role: &Role, sum: &mut Process) {
    let lives = Vec::from_iter(role.lives.iter().filter(|life| !life.report.census_only));
    let (counted, heaps) = counted(role);
    let room = spliced(role, &wholes(&counted, &heaps), 0.0).rate;
    let mut modules = lines::Modules::default();
    for sites in across_forks(by_id(&lives, |it| &it.sites, |it| &it.id).collect()) {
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
            let is_lost = site.scan.unreachable_bytes > Some(0);
            Part {
                verdict: site.verdict,
                reason: &site.trend.reason,
                rate,
                is_lost,
                series,
                ..absent
            }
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
        spread(&mut site.scan.held_by, example.live_bytes, site.live_bytes);
        let grows = |id: &str| {
            sum.heap
                .iter()
                .flat_map(|it| &it.types)
                .any(|it| it.id == id && it.verdict <= Verdict::Suspect)
        };
        site.trend.types.retain(|it| judgement.verdict <= Verdict::Suspect && grows(&it.type_id));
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
