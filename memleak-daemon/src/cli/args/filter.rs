//! The options that choose which sites a report shows, and which findings fail a run.

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};

use super::output::Output;
use crate::{
    model::{Process, Report, Verdict, heap::Type, service::Service},
    report::{
        filter::{self, Limits},
        load,
        suppress::Suppressions,
        text::service::title,
    },
    units::{self, printable},
    verdict,
};

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Show only each process's first N sites and types [default: 20 in text, otherwise all]
    #[arg(long, help_heading = "Filters", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    top: Option<u64>,
    /// Leave out sites and types with less than this share of the live bytes, such as 1% or 0.01
    #[arg(long, help_heading = "Filters", value_name = "RATIO", value_parser = units::parse_ratio)]
    cutoff: Option<f64>,
    /// Count only blocks at least this old
    #[arg(long, help_heading = "Filters", value_name = "DURATION", value_parser = units::parse_duration)]
    pub min_age: Option<Duration>,
    /// Leave out the sites and types that match this file's `leak:PATTERN` lines; repeatable
    #[arg(long, help_heading = "Filters", value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// Exit with status 3 on such a finding, unless it is suppressed
    #[arg(long, help_heading = "Filters", value_name = "FINDING", value_delimiter = ',')]
    fail_on: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Finding {
    /// A site or a type that keeps growing
    Leaking,
    /// Blocks that nothing points to; needs a scan
    Unreachable,
}

/// The filters, with their files read.
pub struct Filters {
    pub limits: Limits,
    min_age: Option<Duration>,
    suppressions: Suppressions,
    fail_on: Vec<Finding>,
}

impl FilterArgs {
    /// Reads what the options name, so that a mistake shows before any tracing.
    pub fn load(&self) -> Result<Filters> {
        let mut suppressions = Suppressions::default();
        for path in &self.suppressions {
            let added = suppressions.add(&load::text(path)?);
            added.with_context(|| format!("cannot use the suppressions in {}", path.display()))?;
        }
        let limits = Limits { top: self.top, cutoff: self.cutoff };
        Ok(Filters { limits, min_age: self.min_age, suppressions, fail_on: self.fail_on.clone() })
    }

    /// Whether `--fail-on unreachable` was given.
    pub fn needs_scan(&self) -> bool {
        self.fail_on.contains(&Finding::Unreachable)
    }

    /// Whether `--fail-on` was given.
    pub fn is_gate(&self) -> bool {
        !self.fail_on.is_empty()
    }

    pub fn any_given(&self) -> bool {
        let limited = self.top.is_some() || self.cutoff.is_some() || self.min_age.is_some();
        limited || self.is_gate() || !self.suppressions.is_empty()
    }
}

impl Filters {
    /// Filters in place a report whose live figures already respect `--min-age`. Returns whether
    /// `--fail-on` tripped. An error means only that the gate could not tell: the report is filtered
    /// all the same, and worth writing.
    pub fn apply(&self, report: &mut Report) -> Result<bool> {
        self.select(report);
        let tripped = self.gate(report);
        report.evidence().for_each(crate::report::findings::enter);
        report.processes.iter_mut().for_each(|process| filter::limit(process, self.limits));
        tripped
    }

    /// Filters and writes a report. Returns the exit status, if `--fail-on` tripped.
    pub fn finish(&self, mut report: Report, output: Output) -> Result<Option<ExitCode>> {
        let tripped = self.apply(&mut report);
        match output.write(&report) {
            // A reader that stops early, such as `head`, must not open the gate.
            Err(error) if !crate::cli::exit::reader_left(&error) => Err(error),
            _ => Ok(tripped?.then(|| ExitCode::from(3))),
        }
    }

    /// Applies `--min-age` to a report that was made without it.
    pub fn age(&self, report: &mut Report) -> Result<()> {
        let Some(age) = self.min_age else { return Ok(()) };
        report.processes.iter_mut().try_for_each(|process| filter::drop_younger(process, age))
    }

    /// Applies the suppressions, but neither the limits nor the gate.
    pub fn select(&self, report: &mut Report) {
        report.evidence().for_each(|process| filter::suppress(process, &self.suppressions));
        for service in &mut report.services {
            if service.pools.iter().any(|pool| pool.sum.trend.filter.is_some()) {
                verdict::service::conclude(service);
            }
        }
        if let Some(age) = self.min_age {
            report.processes.iter_mut().for_each(|process| filter::note_age(process, age));
        }
    }

    /// Says on standard error why the run fails, since the report may go to a file.
    fn gate(&self, report: &Report) -> Result<bool> {
        let (mut tripped, mut unscanned) = (false, None);
        if report.processes.is_empty() && !self.fail_on.is_empty() {
            let _ =
                writeln!(std::io::stderr(), "--fail-on: passes only because nothing was traced");
        }
        let services = Vec::from_iter(report.services.iter().filter(|it| it.has_several()));
        for service in services.iter().filter(|_| self.fail_on.contains(&Finding::Leaking)) {
            tripped |= service_leaks(service);
        }
        for process in &report.processes {
            // A short-lived worker's own verdict may be of its warming up, and only a few are scanned.
            let is_spoken_for =
                services.iter().any(|it| it.selector.is_some() && it.pids.contains(&process.pid));
            let tell = |text: &str| {
                let (comm, pid) = (printable(&process.comm), process.pid);
                let _ = writeln!(
                    std::io::stderr(),
                    "--fail-on: {comm} (pid {pid}) {}",
                    printable(text)
                );
            };
            for finding in
                self.fail_on.iter().filter(|&&it| it != Finding::Leaking || !is_spoken_for)
            {
                let found = match finding {
                    Finding::Leaking => leak(process),
                    Finding::Unreachable => unreachable(process),
                };
                found.iter().for_each(|text| tell(text));
                tripped |= found.is_some();
                match finding {
                    _ if found.is_some() => {}
                    Finding::Leaking if process.trend.unexplained_growth.is_some() => {
                        tell("passes, though it grows: no site was shown to explain that");
                    }
                    Finding::Leaking if is_unjudged(process) => {
                        tell("passes only because too little of it was seen to judge");
                    }
                    Finding::Unreachable
                        if !scanned(process)
                            && process.sites.is_empty()
                            && !process.census_only =>
                    {
                        tell("passes only because no allocation of it was seen");
                    }
                    Finding::Unreachable
                        if !scanned(process)
                            && is_spoken_for
                            && report.processes.iter().any(scanned) => {}
                    Finding::Unreachable if !scanned(process) => unscanned = Some(process.pid),
                    Finding::Unreachable if process.unconfirmed_bytes() > 0 => tell(&format!(
                        "passes, though no pointer was found to {}: the scan could not prove it lost",
                        units::bytes(process.unconfirmed_bytes() as f64)
                    )),
                    _ => {}
                }
            }
        }
        match unscanned {
            Some(pid) if !tripped => {
                bail!(
                    "--fail-on unreachable needs a scan, and process {pid} had none; trace with --scan"
                )
            }
            _ => Ok(tripped),
        }
    }
}

/// Says so on standard error, and also if it could not tell.
fn service_leaks(service: &Service) -> bool {
    let text = match (service.verdict, service.groups.first()) {
        (Verdict::Leaking, Some(group)) => format!("is leaking: {}", title(service, group)),
        (Verdict::Stable, _) => return false,
        (Verdict::Leaking, None) => "is leaking".to_owned(),
        _ => format!("passes, though it is {}", printable(&service.reason)),
    };
    let _ =
        writeln!(std::io::stderr(), "--fail-on: the service {} {text}", printable(&service.name));
    service.verdict == Verdict::Leaking
}

fn leak(process: &Process) -> Option<String> {
    let site = process.sites.iter().find(|site| site.verdict == Verdict::Leaking);
    let omitted =
        process.trend.filter.as_ref().is_some_and(|filter| filter.omitted_leaking_sites > 0);
    let by_type = || {
        let heap = process.heap.as_ref()?;
        let kind = heap.types.iter().find(|kind| kind.verdict == Verdict::Leaking);
        let unlisted = || "a type that the saved report leaves out".to_owned();
        let title = kind.map(Type::title).or((heap.omitted.leaking_types > 0).then(unlisted));
        let spread =
            (heap.overall_verdict == Verdict::Leaking).then(|| "blocks of many types".into());
        let title = title.or(spread).filter(|_| process.trend.verdict == Verdict::Leaking)?;
        Some(format!("is leaking {title}"))
    };
    site.map(|site| format!("is leaking in {}", site.function())).or_else(by_type).or_else(|| {
        omitted.then(|| "is leaking at a site that the saved report leaves out".to_owned())
    })
}

/// A process whose every site is suppressed has no verdict either, and that was asked for.
fn is_unjudged(process: &Process) -> bool {
    let suppressed = process.trend.filter.iter().any(|filter| !filter.suppressed.is_empty());
    process.trend.verdict == Verdict::Unknown
        && !(suppressed && process.sites.is_empty() && !process.census_only)
}

fn unreachable(process: &Process) -> Option<String> {
    let sites = process.sites.iter().filter(|site| site.live_bytes > 0);
    let listed = sites.filter_map(|site| Some((site.scan.unreachable_bytes?, site.function())));
    let omitted = process.trend.filter.iter().map(|filter| {
        (filter.omitted_unreachable_bytes, "sites that the saved report leaves out".to_owned())
    });
    if let Some(heap) = process.heap.as_ref().filter(|_| process.census_only) {
        let listed =
            heap.types.iter().filter_map(|it| Some((it.scan.unreachable_bytes?, it.title())));
        let omitted =
            (heap.omitted.unreachable_bytes, "types that the saved report leaves out".into());
        let (bytes, title) = listed.chain([omitted]).max()?;
        return (bytes > 0)
            .then(|| format!("has {} unreachable in {title}", units::bytes(bytes as f64)));
    }
    let (bytes, place) = listed.chain(omitted).max()?;
    (bytes > 0).then(|| format!("has {} unreachable from {place}", units::bytes(bytes as f64)))
}

fn scanned(process: &Process) -> bool {
    process.scan.unreachable_bytes.is_some()
        || process.sites.iter().any(|site| site.scan.unreachable_bytes.is_some())
}
