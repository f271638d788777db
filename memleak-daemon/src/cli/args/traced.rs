//! The arguments of the commands that change one of the daemon's traces, and say so.

use anyhow::Result;

use super::{
    format::FormatArgs,
    pid::{Operand, PidArgs},
    socket::SocketArgs,
};
use crate::{model::listing::Listed, serve::client::Client, units::printable};

#[derive(clap::Args)]
pub struct TracedArgs<T: Operand = ()> {
    #[command(flatten)]
    pub pid: PidArgs<true, T>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    socket: SocketArgs,
}

impl<T: Operand> TracedArgs<T> {
    pub fn client(&self) -> Client {
        self.socket.client()
    }

    pub fn say(&self, process: &Listed, did: &str, next: &str) -> Result<()> {
        let text = || format!("{did} {} ({}){next}", process.pid, printable(&process.comm));
        self.format.print(process, text)
    }
}
