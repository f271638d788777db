//! `memleak show`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};

use crate::{
    cli::{filter_args::FilterArgs, output_args::OutputArgs},
    report::load::{self, Saved},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak show report.json --top 5
  memleak show report.json --format pprof --output heap.pb.gz
  memleak show report.json --fail-on leaking --suppressions known.supp")]
pub struct Args {
    /// A report or map saved with `--format json`, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let filters = self.filters.load()?;
        let mut report = match load::saved(&self.file)? {
            Saved::Report(report) => report,
            Saved::Map(map) => {
                ensure!(
                    !self.filters.any_given(),
                    "{} is a map, which has no sites to filter",
                    self.file.display()
                );
                return super::map::write(&map, self.output.open()?);
            }
        };
        filters.age(&mut report)?;
        Ok(filters.finish(report, self.output.open()?)?.unwrap_or(ExitCode::SUCCESS))
    }
}
