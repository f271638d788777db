//! The options that choose which sites a report shows, and which findings fail a run.

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};

use super::output::Output;
use crate::{
    model::Report,
    report::{
        audit,
        diff::Diff,
        filter::{self, Limits},
        findings,
        gate::{self, FailOn, Ruling},
        load,
        suppress::Suppressions,
    },
    units::{self, printable},
    verdict,
};

const MOST_NOTES: usize = 20;

#[derive(clap::Args)]
pub struct FilterArgs {
    /// In text, show all the evidence: the tables of sites and types, and whole stacks
    #[arg(long, help_heading = "Filters")]
    pub full: bool,
    /// Show only each process's first N sites and types; implies --full [default: 20 in
    /// text, otherwise all]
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
    fail_on: Vec<FailOn>,
}

/// The filters, with their files read.
pub struct Filters {
    pub limits: Limits,
    full: bool,
    min_age: Option<Duration>,
    suppressions: Suppressions,
    fail_on: Vec<FailOn>,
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
        let full = self.full || self.top.is_some();
        Ok(Filters {
            limits,
            full,
            min_age: self.min_age,
            suppressions,
            fail_on: self.fail_on.clone(),
        })
    }

    /// Whether `--fail-on unreachable` was given.
    pub fn needs_scan(&self) -> bool {
        self.fail_on.contains(&FailOn::Unreachable)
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
        self.audit(&[report]);
        report.evidence().for_each(findings::enter);
        let tripped = announce(gate::judge(report, &self.fail_on));
        report.processes.iter_mut().for_each(|process| filter::limit(process, self.limits));
        tripped
    }

    /// Filters and writes a report. Returns the exit status, if `--fail-on` tripped.
    pub fn finish(&self, mut report: Report, output: Output) -> Result<Option<ExitCode>> {
        let tripped = self.apply(&mut report);
        match output.answer(&report, self.full) {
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

    /// Warns of the suppressions that match nothing in these filtered reports, or nearly all.
    pub fn audit(&self, reports: &[&Report]) {
        for warning in audit::warnings(&self.suppressions.patterns, reports) {
            let _ = writeln!(std::io::stderr(), "warning: {}", printable(&warning));
        }
    }

    /// Whether `--fail-on` trips on a diff's new leaks.
    pub fn gate_diff(&self, diff: impl FnOnce() -> Diff) -> Result<bool> {
        if self.fail_on.is_empty() {
            Ok(false)
        } else {
            announce(gate::judge_diff(&diff(), &self.fail_on))
        }
    }
}

/// Says on standard error why the run fails, since the report may go to a file.
fn announce(Ruling { fails, notes, blind }: Ruling) -> Result<bool> {
    for note in notes.iter().take(MOST_NOTES) {
        let _ = writeln!(std::io::stderr(), "--fail-on: {}", printable(note));
    }
    if let Some(more @ 1..) = notes.len().checked_sub(MOST_NOTES) {
        let _ = writeln!(std::io::stderr(), "--fail-on: and {more} more, which the report has");
    }
    match blind.filter(|_| !fails) {
        Some(why) => bail!(Vec::from_iter(why.lines().map(printable)).join("\n")),
        None => Ok(fails),
    }
}
