//! `memleak report`.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    args::{filter::FilterArgs, output::OutputArgs, socket::SocketArgs},
    diff,
};
use crate::report::load::Saved;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak report 4242 --top 5
  memleak report 4242 --since-baseline
  memleak report 4242 --output heap.pb.gz")]
pub struct Args {
    /// A process that is traced, or lately was [default: all of them]
    pid: Option<u32>,
    /// Show only the change since `memleak baseline`, by site and by category
    #[arg(long, requires = "pid", conflicts_with = "fail_on")]
    since_baseline: bool,
    #[command(flatten)]
    socket: SocketArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let (client, filters, output) =
            (self.socket.client(), self.filters.load()?, self.output.open()?);
        let Some(pid) = self.pid.filter(|_| self.since_baseline) else {
            let report = client.report(self.pid, self.filters.min_age.unwrap_or_default())?;
            return Ok(filters.finish(report, output)?.unwrap_or_default());
        };
        let (old, new) = client.since_baseline(pid, false)?;
        diff::write(Saved::Report(old), Saved::Report(new), &filters, output)
    }
}
