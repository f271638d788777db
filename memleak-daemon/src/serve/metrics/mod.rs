//! Renders /metrics, and keeps the number of series bounded.

mod heap;
mod leak;
mod podium;
mod process;
mod service;
mod sheet;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use podium::{Entry, Podium};
use process::Series;
use prometheus::Result;
use sheet::Sheet;

use super::{
    overview::{listed, service_of},
    settings::Settings,
    traced::Traced,
};
use crate::{
    model::{Ended, Process, listing::Listed, service::Service},
    watch::{Identity, Seen},
};

/// What a scrape shows.
pub struct Figures<'a> {
    pub targets: &'a [Arc<Traced>],
    pub watched: &'a [Seen],
    pub services: &'a [Service],
    pub ended: BTreeMap<Ended, u64>,
    pub attach_errors: u64,
    pub is_unprobed: bool,
    pub can_save: bool,
}

#[derive(Default)]
pub struct Exporter {
    processes: Podium<Identity>,
    /// By process and the time that its trace began.
    traces: HashMap<(Identity, u64), Memory>,
}

/// What a trace's series were last time.
#[derive(Default)]
struct Memory {
    sites: Podium<String>,
    types: heap::Types,
    allocated: [f64; 2],
}

impl Exporter {
    pub fn render(&mut self, figures: &Figures, settings: &Settings) -> Result<String> {
        let (mut sheet, watched) = (Sheet::default(), figures.watched);
        let (mut shown, mut gone) = (Vec::new(), Vec::new());
        for target in figures.targets {
            let process = listed(target, watched);
            if target.is_active() || process.running && finding_stands(target, &process) {
                shown.push((target.identity, process, target.is_watched(), target.latest()));
            } else if !process.running && !target.identity.is_running() {
                gone.push(target.identity);
            }
        }

        let sharing = |has: fn(&Process) -> bool| {
            shown.iter().filter(|(.., report)| has(report)).count().max(1)
        };
        let sites =
            settings.sites_per_process.min(settings.max_sites / sharing(|it| !it.census_only));
        let types =
            settings.types_per_process.min(settings.max_types / sharing(|it| it.heap.is_some()));
        let mut before = std::mem::take(&mut self.traces);
        for (identity, process, is_watched, report) in &shown {
            let key = (*identity, report.started_at.to_bits());
            let memory = self.traces.entry(key).or_insert(before.remove(&key).unwrap_or_default());
            let mut series = Series::new(&mut sheet, process);
            let running = report.ended.is_none();
            let service = service_of(figures.services, process.pid);
            series.watched(process, Some(report), service)?;
            series.leaks(process, report, service)?;
            memory.types.add(&mut series, report, *is_watched, types)?;
            if report.census_only {
                continue;
            }
            if running {
                series.totals(report, &mut memory.allocated)?;
            }
            series.sites(report, &mut memory.sites, sites)?;
        }

        let done = |seen: &Seen| shown.iter().any(|(identity, ..)| *identity == seen.identity);
        let others = || watched.iter().filter(|seen| !done(seen) && !gone.contains(&seen.identity));
        self.processes.choose(others().map(entry), settings.max_processes);
        for seen in others().filter(|seen| self.processes.holds(&seen.identity)) {
            Series::new(&mut sheet, &seen.listed).watched(
                &seen.listed,
                None,
                service_of(figures.services, seen.identity.pid),
            )?;
        }

        let omitted = others().count().saturating_sub(settings.max_processes);
        sheet.add(&sheet::OMITTED, &[], omitted as f64)?;
        sheet.add(&sheet::WATCHED, &[], watched.len() as f64)?;
        figures.services.iter().try_for_each(|it| service::add(&mut sheet, it))?;
        own_series(&mut sheet, figures)?;
        sheet.text()
    }
}

/// Censuses say whether a finished trace's leak goes on. With `--no-census`, only the watch does.
fn finding_stands(target: &Traced, process: &Listed) -> bool {
    target.has_sequel() || target.latest().heap.is_none() && target.has_leak() && process.growing
}

fn entry(seen: &Seen) -> Entry<&Identity> {
    let (key, listed) = (&seen.identity, &seen.listed);
    match listed.resident_growth_bytes_per_second.filter(|_| listed.growing) {
        Some(rate) => Entry { key, class: 0, weight: rate },
        None => Entry { key, class: 1, weight: listed.anonymous_bytes as f64 },
    }
}

fn own_series(sheet: &mut Sheet, figures: &Figures) -> Result<()> {
    let revision = env!("MEMLEAK_REVISION");
    sheet.add(&sheet::BUILD, &[env!("CARGO_PKG_VERSION"), revision], 1.0)?;
    let running = figures.targets.iter().filter(|target| target.session().is_some());
    sheet.add(&sheet::TRACED, &[], running.count() as f64)?;
    let counted = |target: &&Arc<Traced>| target.is_watched() && target.latest().heap.is_some();
    sheet.add(&sheet::COUNTED, &[], figures.targets.iter().filter(counted).count() as f64)?;
    sheet.add(&sheet::UNPROBED, &[], f64::from(figures.is_unprobed))?;
    sheet.add(&sheet::WRITABLE, &[], f64::from(figures.can_save))?;
    sheet.add(&sheet::ATTACH_ERRORS, &[], figures.attach_errors as f64)?;
    let mut ended = figures.ended.iter();
    ended.try_for_each(|(why, count)| sheet.add(&sheet::ENDED, &[why.as_str()], *count as f64))
}
