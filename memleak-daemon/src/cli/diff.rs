//! `memleak diff`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, bail, ensure};

use super::args::{
    filter::{FilterArgs, Filters},
    output::{Output, OutputArgs},
};
use crate::report::{
    self, Format,
    diff::{self, Diff, Side},
    filter::{self, Limits},
    load::{self, Saved},
};

#[derive(clap::Args)]
#[command(mut_arg("fail_on", |arg| arg.help("Exit with status 3 on such a finding, if the earlier report lacks it")))]
#[command(mut_arg("full", |arg| arg.hide(true)))]
#[command(mut_arg("cutoff", |arg| arg.help("Leave out sites and types with less than this share of the change")))]
#[command(after_help = "\
Text, JSON and HTML show gains and losses. The other formats show only what each site or type gained.

Examples:
  memleak diff monday.json tuesday.json
  memleak diff main.json branch.json --fail-on leaking
  memleak diff monday.json tuesday.json --format pprof --output growth.pb.gz")]
pub struct Args {
    /// The earlier report or map, saved with `--format json`
    old: PathBuf,
    /// The later one
    new: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if self.filters.full {
            crate::cli::exit::misuse("a diff has one form; --top N lists more of it");
        }
        let filters = self.filters.load()?;
        super::exit::when_memory_runs_out(&[&self.old, &self.new]);
        let read = |path: &Path| {
            let saved = load::saved(path)?;
            let filtered_map = matches!(saved, Saved::Map(_)) && self.filters.any_given();
            ensure!(!filtered_map, "{} is a map, which has no sites to filter", path.display());
            Ok(saved)
        };
        write(read(&self.old)?, read(&self.new)?, &filters, self.output.open()?)
    }
}

/// Filters both sides, and writes what changed.
pub fn write(
    mut old: Saved,
    mut new: Saved,
    filters: &Filters,
    output: Output,
) -> Result<ExitCode> {
    for saved in [&mut old, &mut new] {
        if let Saved::Report(report) = saved {
            filters.age(report)?;
            filters.select(report);
        }
    }
    let reports =
        [&old, &new].map(|it| if let Saved::Report(report) = it { Some(report) } else { None });
    filters.audit(&Vec::from_iter(reports.into_iter().flatten()));
    let tripped =
        filters.gate_diff(|| Diff::between(&sides(&old), &sides(&new), Limits::default()));
    match render(&old, &new, filters, output) {
        // A reader that stops early must not open the gate.
        Err(error) if !super::exit::reader_left(&error) => Err(error),
        _ => Ok(if tripped? { ExitCode::from(3) } else { ExitCode::SUCCESS }),
    }
}

fn render(old: &Saved, new: &Saved, filters: &Filters, output: Output) -> Result<()> {
    let diff = || Diff::between(&sides(old), &sides(new), filters.limits);
    let text = match (output.format(), old, new) {
        (Format::Text, ..) => diff::text::render(&diff(), output.colour()),
        (Format::Json, ..) => report::json(&diff())?,
        (Format::Html, ..) => report::html::diff(&diff())?,
        (_, Saved::Report(old), Saved::Report(new)) => {
            let mut growth = diff::growth(old, new);
            growth.processes.iter_mut().for_each(|process| filter::limit(process, filters.limits));
            return output.write(&growth);
        }
        _ => bail!("a map has no stacks; use --format text, json or html"),
    };
    output.write_bytes(text.as_bytes())
}

fn sides(saved: &Saved) -> Vec<Side<'_>> {
    match saved {
        Saved::Report(report) => Side::of_report(report),
        Saved::Map(map) => Side::of_map(map),
    }
}
