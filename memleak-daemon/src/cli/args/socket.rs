//! The option that says which daemon a command talks to.

use std::path::PathBuf;

use crate::serve::client::Client;

#[derive(clap::Args)]
pub struct SocketArgs {
    /// The daemon's control socket [default for root: /run/memleak/memleak.sock]
    #[arg(long, value_name = "PATH", env = "MEMLEAK_SOCKET")]
    socket: Option<PathBuf>,
}

impl SocketArgs {
    pub fn client(&self) -> Client {
        Client::new(self.socket.clone())
    }
}
