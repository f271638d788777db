//! `memleak interval`.

use anyhow::Result;

use super::args::traced::TracedArgs;
use crate::{serve::protocol::Request, trend::IntervalOp};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak interval 4242 new      Before a load test, so that its blocks get a row of their own
  memleak interval 4242 reset    After warm-up, so that verdicts rest on what follows")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs,
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Open an interval
    New,
    /// Drop the oldest
    Drop,
    /// Erase all
    Reset,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (op, did) = match self.action {
            Action::New => (IntervalOp::New, "opened an interval for"),
            Action::Drop => (IntervalOp::Drop, "dropped the oldest interval of"),
            Action::Reset => (IntervalOp::Reset, "erased the intervals of"),
        };
        let request = Request::Interval { pid: self.process.pid, op };
        self.process.say(&self.process.client().call(&request)?, did, "")
    }
}
