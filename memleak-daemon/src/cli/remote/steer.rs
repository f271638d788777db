//! `memleak attach`, `detach`, `baseline` and `interval`: each changes one trace, and says so.

use anyhow::Result;

use super::{Format, SocketArgs};
use crate::{
    cli::tracing_args::TracingArgs,
    serve::{listing::Listed, protocol::Request},
    trend::IntervalOp,
    units::printable,
};

#[derive(clap::Args)]
pub struct Target {
    /// The process
    pid: u32,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    socket: SocketArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Options that are not given are the daemon's own.

Examples:
  memleak attach 4242
  memleak attach 4242 --exact --follow-forks")]
pub struct Attach {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    tracing: TracingArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak interval 4242 new      Before a load test, so that its blocks get a row of their own
  memleak interval 4242 reset    After warm-up, so that verdicts rest on what follows")]
pub struct Interval {
    #[command(flatten)]
    target: Target,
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

impl Target {
    pub fn detach(self) -> Result<()> {
        let process = self.socket.client().detach(self.pid)?;
        self.say(
            &process,
            "detached from",
            &format!("; `memleak report {}` has its report", self.pid),
        )
    }

    pub fn baseline(self) -> Result<()> {
        let process = self.socket.client().baseline(self.pid)?;
        let next = format!("; `memleak report {} --since-baseline` shows the change", self.pid);
        self.say(&process, "set the baseline of", &next)
    }

    fn say(&self, process: &Listed, did: &str, next: &str) -> Result<()> {
        let text = || format!("{did} {} ({}){next}", process.pid, printable(&process.comm));
        self.format.print(process, text)
    }
}

impl Attach {
    pub fn run(self) -> Result<()> {
        self.tracing.exit_on_conflict();
        let (client, pid) = (self.target.socket.client(), self.target.pid);
        let options = if self.tracing == TracingArgs::default() {
            None
        } else {
            Some(self.tracing.over(client.call(&Request::Defaults)?))
        };
        self.target.say(&client.call(&Request::Attach { pid, options })?, "attached to", "")
    }
}

impl Interval {
    pub fn run(self) -> Result<()> {
        let (op, did) = match self.action {
            Action::New => (IntervalOp::New, "opened an interval for"),
            Action::Drop => (IntervalOp::Drop, "dropped the oldest interval of"),
            Action::Reset => (IntervalOp::Reset, "erased the intervals of"),
        };
        let request = Request::Interval { pid: self.target.pid, op };
        self.target.say(&self.target.socket.client().call(&request)?, did, "")
    }
}
