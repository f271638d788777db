//! `memleak detach`.

use anyhow::Result;

use super::args::traced::TracedArgs;

#[derive(clap::Args)]
#[command(after_help = "\
No selector puts probes in the process again until `memleak attach`, or a restart of the daemon. \
While it grows, its heap is still counted, so that its findings and alerts stay true. A second \
detach stops that too.

Examples:
  memleak detach 4242")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let pid = self.process.pid.get();
        let process = self.process.client().detach(pid)?;
        let mut next = format!("; `memleak report {pid}` has its report");
        if process.counting {
            next += ". It grows, so its heap is still counted; detach again to stop that";
        }
        self.process.say(&process, "detached from", &next)
    }
}
