//! Names lines by the hunts of many short lives, none of which was long enough by itself.

use std::collections::BTreeMap;

use super::life::Role;
use crate::{
    aim::{Hunt, Lasting},
    model::{Frame, ModuleFile, Process, Site, SiteIndex, Verdict, trend::SiteTrend},
    verdict::{
        aimed,
        decide::decide,
        evidence::Loss,
        groups::callers,
        join::{credit_hunted, reading_of},
    },
};

/// A hunt with fewer seconds of lasting blocks than this has shown nothing.
const LEAST_SPAN: f64 = 0.25;

/// The files of several processes, each of which numbers them its own way.
#[derive(Default)]
pub struct Modules {
    pub list: Vec<ModuleFile>,
}

impl Modules {
    /// A copy of one of a process's sites, with no history, whose frames go by this list.
    pub fn adopt(&mut self, site: &Site, process: &Process) -> Site {
        let mut place = |index: u32| {
            let module = process.modules.get(index as usize)?;
            let known = self.list.iter().position(|it| it == module);
            self.list.extend(known.is_none().then(|| module.clone()));
            Some(known.unwrap_or(self.list.len() - 1) as u32)
        };
        let frames = site
            .frames
            .iter()
            .map(|it| Frame { module_index: it.module_index.and_then(&mut place), ..it.clone() });
        let SiteTrend { types, part_of, from_census, .. } = &site.trend;
        let trend = SiteTrend {
            types: types.clone(),
            part_of: part_of.clone(),
            from_census: *from_census,
            ..SiteTrend::default()
        };
        Site { frames: frames.collect(), trend, threads: Vec::new(), ..site.clone() }
    }
}

/// Blames sites for the types that have none. The rates are an average process's.
pub fn add(role: &Role, sum: &mut Process) {
    let hunt = merge(role, sum);
    let Some(heap) = &sum.heap else { return };
    let mut lines = vec![0; sum.sites.len()];
    for (line, sites) in callers(&sum.sites).iter().enumerate() {
        sites.iter().for_each(|&site| lines[site] = line);
    }
    let mut blames = aimed::read(&hunt, heap, |site| lines[site as usize]);
    blames.retain(|blame| {
        let has_sites =
            blame.kind.and_then(|id| heap.kind(id)).is_some_and(|kind| !kind.sites.is_empty());
        !has_sites && sum.sites[blame.site as usize].verdict > Verdict::Suspect
    });
    blames.sort_by(|a, b| a.site.cmp(&b.site).then(b.rate.value.total_cmp(&a.rate.value)));
    credit_hunted(sum, &blames);
    for all in blames.chunk_by(|a, b| a.site == b.site) {
        let site = &mut sum.sites[all[0].site as usize];
        decide(reading_of(all), Loss::default()).enter(site);
        for figure in [&mut site.live_bytes, &mut site.live_objects, &mut site.live_footprint_bytes]
        {
            *figure = figure.saturating_mul(role.processes);
        }
    }
}

/// As if they were one hunt, whose sites are the sum's. It gains those that it lacks.
fn merge(role: &Role, sum: &mut Process) -> Hunt {
    let mut places: BTreeMap<_, _> =
        sum.sites.iter().map(|site| site.id.clone()).zip(0..).collect();
    let mut modules = Modules { list: std::mem::take(&mut sum.modules) };
    let (mut merged, mut rows) = (Hunt::default(), BTreeMap::<_, Lasting>::new());
    let short = role.lives.iter().filter(|life| !role.trusts(life));
    let trails = short.filter_map(|life| Some((life, life.trail.as_ref()?)));
    for (nth, (life, trail)) in (0..).zip(trails.filter(|it| it.1.hunt.span >= LEAST_SPAN)) {
        let mut place = |own: &SiteIndex| {
            let site = trail.sites.get(own)?;
            Some(*places.entry(site.id.clone()).or_insert_with(|| {
                sum.sites.push(modules.adopt(site, &life.report));
                sum.sites.len() as SiteIndex - 1
            }))
        };
        for row in &trail.hunt.lasting {
            let Some(site) = place(&row.site) else { continue };
            let mut row = Lasting {
                site,
                doubles: row.doubles.iter().filter_map(&mut place).collect(),
                ..row.clone()
            };
            // The same moment of two lives is two moments.
            [&mut row.all, &mut row.own, &mut row.alike]
                .into_iter()
                .for_each(|it| it.moments = it.moments.rotate_left(7 * nth));
            rows.entry((site, row.kind)).and_modify(|sum| sum.absorb(&row)).or_insert(row);
        }
        (merged.age, merged.span) = (trail.hunt.age, merged.span + trail.hunt.span);
    }
    sum.modules = modules.list;
    Hunt { lasting: rows.into_values().collect(), ..merged }
}
