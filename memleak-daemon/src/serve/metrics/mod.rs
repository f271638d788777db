//! Renders /metrics, and keeps the number of series bounded.

mod podium;
mod process;
mod sheet;

use std::{collections::HashMap, sync::atomic::Ordering};

use podium::{Entry, Podium};
use process::Series;
use prometheus::Result;
use sheet::Sheet;

use super::{
    daemon::Daemon,
    listing::{Listed, Origin},
    snapshot::listed,
    traced::Traced,
    watch::{Identity, Seen},
};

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
    allocated: [f64; 2],
}

impl Exporter {
    pub fn render(&mut self, daemon: &Daemon) -> Result<String> {
        let (mut sheet, watched) = (Sheet::default(), daemon.watched());
        let limits = &daemon.settings.metrics;
        let (mut shown, mut gone) = (Vec::new(), Vec::new());
        for target in daemon.targets() {
            if target.session().is_none() && !target.identity.is_running() {
                gone.push(target.identity);
            } else if target.session().is_some() || target.origin() == Origin::Auto {
                let process = listed(&target, &watched);
                if process.traced() || finding_stands(daemon, &target, &process) {
                    shown.push((target.identity, process, target.latest()));
                }
            }
        }

        let places = limits.sites_per_process.min(limits.max_sites / shown.len().max(1));
        let mut before = std::mem::take(&mut self.traces);
        for (identity, process, report) in &shown {
            let key = (*identity, report.started_at.to_bits());
            let memory = self.traces.entry(key).or_insert(before.remove(&key).unwrap_or_default());
            let mut series = Series::new(&mut sheet, process);
            let running = report.ended.is_none();
            series.watched(process, Some(report))?;
            if running {
                series.totals(report, &mut memory.allocated)?;
            }
            series.sites(report, &mut memory.sites, places)?;
        }

        let done = |seen: &Seen| shown.iter().any(|(identity, ..)| *identity == seen.identity);
        let others = || watched.iter().filter(|seen| !done(seen) && !gone.contains(&seen.identity));
        self.processes.choose(others().map(entry), limits.max_processes);
        for seen in others().filter(|seen| self.processes.holds(&seen.identity)) {
            Series::new(&mut sheet, &seen.listed).watched(&seen.listed, None)?;
        }

        let omitted = others().count().saturating_sub(limits.max_processes);
        sheet.add(&sheet::OMITTED, &[], omitted as f64)?;
        sheet.add(&sheet::WATCHED, &[], watched.len() as f64)?;
        own_series(&mut sheet, daemon)?;
        sheet.text()
    }
}

/// `--auto` detaches as soon as it has a verdict, which must last long enough to raise an alert.
fn finding_stands(daemon: &Daemon, target: &Traced, process: &Listed) -> bool {
    let finished = target.state.lock().finished;
    let cooling = finished.is_some_and(|at| at.elapsed() < daemon.settings.auto.cooldown);
    let leaks = process.trace.as_ref().is_some_and(|trace| trace.leaking_sites > 0);
    process.running && leaks && (cooling || process.growing)
}

fn entry(seen: &Seen) -> Entry<&Identity> {
    let (key, listed) = (&seen.identity, &seen.listed);
    match listed.resident_growth_bytes_per_second.filter(|_| listed.growing) {
        Some(rate) => Entry { key, class: 0, weight: rate },
        None => Entry { key, class: 1, weight: listed.anonymous_bytes as f64 },
    }
}

fn own_series(sheet: &mut Sheet, daemon: &Daemon) -> Result<()> {
    let revision = env!("MEMLEAK_REVISION");
    sheet.add(&sheet::BUILD, &[env!("CARGO_PKG_VERSION"), revision], 1.0)?;
    sheet.add(&sheet::TRACED, &[], daemon.running().len() as f64)?;
    sheet.add(&sheet::WRITABLE, &[], f64::from(daemon.archive.trouble().is_none()))?;
    sheet.add(&sheet::ATTACH_ERRORS, &[], daemon.attach_errors.load(Ordering::Relaxed) as f64)?;
    let ended = daemon.ended.lock();
    ended
        .iter()
        .try_for_each(|(why, count)| sheet.add(&sheet::ENDED, &[why.as_str()], *count as f64))
}
