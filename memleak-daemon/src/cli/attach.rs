//! `memleak attach`.

use anyhow::Result;

use super::args::{traced::TracedArgs, tracing::TracingArgs};
use crate::serve::{protocol::Request, settings::Tracing};

#[derive(clap::Args)]
#[command(after_help = "\
Options that are not given are the daemon's own.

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
        self.process.say(&client.call(&Request::Attach { pid, options })?, "attached to", "")
    }
}
