//! `memleak show`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};

use super::args::{filter::FilterArgs, output::OutputArgs, symbol::SymbolArgs};
use crate::report::load::{self, Saved};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak show report.json --top 5
  memleak show report.json --format pprof --output heap.pb.gz
  memleak show report.json --debug-dir build/
  memleak show report.json --fail-on leaking --suppressions known.supp")]
pub struct Args {
    /// A report or map saved with `--format json`, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    symbols: SymbolArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let filters = self.filters.load()?;
        super::exit::when_memory_runs_out(&[&self.file]);
        let mut report = match load::saved(&self.file)? {
            Saved::Report(report) => report,
            Saved::Map(map) => {
                ensure!(
                    !self.filters.any_given() && self.symbols.debug_dir.is_empty(),
                    "{} is a map, which has no sites to filter or name",
                    self.file.display()
                );
                return super::map::write(&map, self.output.open()?);
            }
        };
        filters.age(&mut report)?;
        let output = self.output.open()?;
        self.symbols.open()?.apply(&mut report);
        Ok(filters.finish(report, output)?.unwrap_or(ExitCode::SUCCESS))
    }
}
