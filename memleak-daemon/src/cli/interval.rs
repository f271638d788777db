//! `memleak interval`.

use anyhow::Result;
use clap::{Arg, ValueEnum};

use super::args::{pid::Operand, traced::TracedArgs};
use crate::{serve::protocol::Request, trend::IntervalOp};

#[derive(clap::Args)]
#[command(override_usage = "memleak interval [OPTIONS] <PID|--pid <PID>> <ACTION>")]
#[command(after_help = "\
Examples:
  memleak interval 4242 new      Before a load test, so that its blocks get a row of their own
  memleak interval 4242 reset    After warm-up, so that verdicts rest on what follows")]
pub struct Args {
    #[command(flatten)]
    process: TracedArgs<Action>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Open an interval
    New,
    /// Drop the oldest
    Drop,
    /// Erase all
    Reset,
}

impl Operand for Action {
    fn describe(arg: Arg) -> Option<Arg> {
        Some(arg.value_name("ACTION").value_parser(clap::value_parser!(Self)))
    }

    fn parse(word: &str) -> Result<Self, String> {
        Self::from_str(word, false).map_err(|_| "expected new, drop or reset".to_owned())
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (op, did) = match self.process.pid.operand {
            Action::New => (IntervalOp::New, "opened an interval for"),
            Action::Drop => (IntervalOp::Drop, "dropped the oldest interval of"),
            Action::Reset => (IntervalOp::Reset, "erased the intervals of"),
        };
        let request = Request::Interval { pid: self.process.pid.get(), op };
        self.process.say(&self.process.client().call(&request)?, did, "")
    }
}
