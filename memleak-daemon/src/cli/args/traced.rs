//! The arguments of the commands that change one of the daemon's traces, and say so.

use anyhow::Result;

use super::{format::FormatArgs, socket::SocketArgs};
use crate::{model::listing::Listed, serve::client::Client, units::printable};

#[derive(clap::Args)]
pub struct TracedArgs {
    /// The process
    pub pid: u32,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    socket: SocketArgs,
}

impl TracedArgs {
    pub fn client(&self) -> Client {
        self.socket.client()
    }

    pub fn say(&self, process: &Listed, did: &str, next: &str) -> Result<()> {
        let text = || format!("{did} {} ({}){next}", process.pid, printable(&process.comm));
        self.format.print(process, text)
    }
}
