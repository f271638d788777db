//! The commands that need no probes and no daemon.

pub(super) mod diff;
mod map;
mod show;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show where a process's memory is, by category, without probes
    Map(map::Args),
    /// Render a saved JSON report in any format
    Show(show::Args),
    /// Show what grew between two saved reports or maps
    Diff(diff::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Map(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Diff(args) => args.run(),
        }
    }
}
