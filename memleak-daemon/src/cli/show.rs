//! `memleak show`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use regex::Regex;

use super::args::{filter::FilterArgs, output::OutputArgs, symbol::SymbolArgs};
use crate::{
    report::{
        load::{self, Saved},
        symbolize::mark_wrappers,
        text::Presence,
    },
    serve::settings::value,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak show report.json --full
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
    /// Blame the callers of functions whose names match, as for an allocator; repeatable
    #[arg(long, value_name = "REGEX", value_parser = wrapper, help_heading = None::<&str>)]
    wrapper: Vec<Regex>,
    /// Leave out the samples of `trace --cpu`, so that the folded and pprof formats hold the heap
    #[arg(long, help_heading = None::<&str>)]
    no_cpu: bool,
}

fn wrapper(text: &str) -> Result<Regex, String> {
    value::wrapper(text).and_then(|text| value::name(&text))
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let filters = self.filters.load()?;
        super::exit::when_memory_runs_out(&[&self.file]);
        let mut report = match load::saved(&self.file)? {
            Saved::Report(report) => report,
            Saved::Map(map) => {
                ensure!(
                    !self.filters.any_given()
                        && self.symbols.debug_dir.is_empty()
                        && self.wrapper.is_empty()
                        && !self.no_cpu,
                    "{} is a map, which has no sites to filter or name",
                    self.file.display()
                );
                return super::map::write(&map, self.output.open()?);
            }
        };
        filters.age(&mut report)?;
        for process in report.processes.iter_mut().filter(|_| self.no_cpu) {
            (process.cpu, process.cpu_sampling) = (None, None);
        }
        let output = self.output.open()?.with(Presence::Unknown);
        self.symbols.open()?.apply(&mut report);
        if !self.wrapper.is_empty() {
            report.evidence().for_each(|process| mark_wrappers(process, &self.wrapper));
            report.services.iter_mut().for_each(crate::verdict::service::conclude);
        }
        Ok(filters.finish(report, output)?.unwrap_or(ExitCode::SUCCESS))
    }
}
