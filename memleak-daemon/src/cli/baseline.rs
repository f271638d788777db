//! `memleak baseline`.

use anyhow::Result;

use super::args::traced::TracedArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  memleak baseline 4242")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let pid = self.process.pid.get();
        let next = format!("; `memleak report {pid} --since-baseline` shows the change");
        self.process.say(&self.process.client().baseline(pid)?, "set the baseline of", &next)
    }
}
