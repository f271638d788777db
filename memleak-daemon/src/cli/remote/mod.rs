//! The daemon, and the commands that steer it.

mod config;
mod daemon;
mod format;
mod list;
mod report;
mod scan;
mod socket_args;
mod stack;
mod steer;

use std::process::ExitCode;

use format::Format;
pub use socket_args::SocketArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch the machine, trace chosen processes, and serve metrics
    Daemon(Box<daemon::Args>),
    /// List the processes that the daemon watches and traces
    List(list::Args),
    /// Have the daemon trace a process
    Attach(steer::Attach),
    /// Have the daemon stop tracing a process, and keep its report
    #[command(after_help = "\
No selector picks the process again until `memleak attach`, or a restart of the daemon.

Examples:
  memleak detach 4242")]
    Detach(steer::Target),
    /// Print the daemon's current report
    Report(report::Args),
    /// Print one site's whole stack and its evidence
    Stack(stack::Args),
    /// Mark the present, for `report --since-baseline`
    #[command(after_help = "Examples:\n  memleak baseline 4242")]
    Baseline(steer::Target),
    /// Open, drop or erase a traced process's age intervals
    Interval(steer::Interval),
    /// Find who holds a traced process's live blocks, and which are lost
    Scan(scan::Scan),
    /// Show one block: its site, what it points to, and what points to it
    Inspect(scan::Inspect),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Daemon(args) => args.run()?,
            Self::List(args) => args.run()?,
            Self::Attach(args) => args.run()?,
            Self::Detach(args) => args.detach()?,
            Self::Report(args) => return args.run(),
            Self::Stack(args) => args.run()?,
            Self::Baseline(args) => args.baseline()?,
            Self::Interval(args) => args.run()?,
            Self::Scan(args) => return args.run(),
            Self::Inspect(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
