//! The way back to the client, for a command's thread.

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{scan::Progress, serve::protocol::Reply};

pub struct Replies(pub mpsc::Sender<Vec<u8>>);

impl Replies {
    /// Fails if the client has left.
    pub fn send(&self, reply: &Reply<impl Serialize>) -> Result<()> {
        self.0.blocking_send(line(reply)).ok().context("the client has left")
    }

    /// Never waits for the client: the target may be paused.
    pub fn progress(&self, progress: Progress) {
        let _ = self.0.try_send(line(&Reply::<()>::Progress(progress)));
    }

    pub fn done(&self, value: impl Serialize) -> Result<()> {
        self.send(&Reply::Done(value))
    }
}

pub fn line(reply: &Reply<impl Serialize>) -> Vec<u8> {
    let mut line = serde_json::to_vec(reply).expect("replies have only text for keys");
    line.push(b'\n');
    line
}
