//! `memleak report`.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    args::{
        filter::FilterArgs,
        output::OutputArgs,
        pid::{PROCESS, PidArgs},
        socket::SocketArgs,
    },
    diff,
};
use crate::report::load::Saved;

#[derive(clap::Args)]
#[command(after_help = "\
The process is one that is traced, or lately was. With no PID, the report is of all of them.

Examples:
  memleak report 4242 --full
  memleak report 4242 --since-baseline
  memleak report 4242 --output heap.pb.gz")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<false>,
    /// Show only the change since `memleak baseline`, by site and by category
    #[arg(long, requires = PROCESS, conflicts_with_all = ["fail_on", "full"])]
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
        let Some(pid) = self.pid.get().filter(|_| self.since_baseline) else {
            let report = client.report(self.pid.get(), self.filters.min_age.unwrap_or_default())?;
            return Ok(filters.finish(report, output)?.unwrap_or_default());
        };
        let (old, new) = client.since_baseline(pid, false)?;
        diff::write(Saved::Report(old), Saved::Report(new), &filters, output)
    }
}
