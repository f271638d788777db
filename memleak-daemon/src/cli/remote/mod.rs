//! The daemon, and the commands that steer it.

mod format;
mod list;
mod socket_args;

use std::process::ExitCode;

use format::Format;
pub use socket_args::SocketArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the processes that the daemon watches and traces
    List(list::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
