//! `memleak attach`.

use std::io::Write;

use anyhow::Result;

use super::args::{traced::TracedArgs, tracing::TracingArgs};
use crate::{
    model::listing::{Listed, Listing},
    serve::{protocol::Request, settings::Tracing},
    units::printable,
};

#[derive(clap::Args)]
#[command(after_help = "\
Options that are not given are the daemon's own. Where the daemon cannot load probes, it counts the \
process's heap instead, and says so.

Examples:
  memleak attach 4242
  memleak attach 4242 --exact --follow-forks")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs,
    #[command(flatten)]
    tracing: TracingArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let tracing = self.tracing.checked();
        let (client, pid) = (self.process.client(), self.process.pid.get());
        let options = if tracing == Tracing::default() {
            None
        } else {
            Some(tracing.over(client.call(&Request::Defaults)?))
        };
        let process: Listed = client.call(&Request::Attach { pid, options })?;
        if !process.counting {
            return self.process.say(&process, "attached to", "");
        }
        for warning in client.call::<Listing>(&Request::List)?.warnings {
            let _ = writeln!(std::io::stderr(), "warning: {}", printable(&warning));
        }
        let unread = format!("; none has been read yet, and `memleak report {pid}` says why");
        let next = if process.census.is_some() { "" } else { &unread };
        self.process.say(&process, "counting the heap of", next)
    }
}
