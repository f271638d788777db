//! `memleak detach`.

use anyhow::Result;

use super::args::traced::TracedArgs;

#[derive(clap::Args)]
#[command(after_help = "\
No selector picks the process again until `memleak attach`, or a restart of the daemon.

Examples:
  memleak detach 4242")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let pid = self.process.pid;
        let next = format!("; `memleak report {pid}` has its report");
        self.process.say(&self.process.client().detach(pid)?, "detached from", &next)
    }
}
