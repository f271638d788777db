//! The control socket's server: reads each request, and runs it on a thread of its own.

mod commands;
mod replies;
mod scanning;
mod socket;

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use replies::{Replies, line};
pub use socket::Socket;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{Semaphore, mpsc},
    time::timeout,
};

use super::{
    accept::{self, REQUEST_TIME},
    daemon::Daemon,
    protocol::{MAX_REQUEST, Reply, Request},
};

/// How many commands may run at once.
static COMMANDS: Semaphore = Semaphore::const_new(64);
/// How often a client hears that its command is still running.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a client may take to read one reply.
const WRITE_TIME: Duration = Duration::from_secs(60);

pub async fn serve(listener: UnixListener, daemon: &Arc<Daemon>) {
    let next = async || Ok(listener.accept().await?.0);
    accept::serve(next, |stream| greet(stream, daemon.clone())).await;
}

async fn greet(mut stream: UnixStream, daemon: Arc<Daemon>) {
    let request = timeout(REQUEST_TIME, read(&mut stream)).await;
    let request = request.ok().context("the request came too slowly").flatten();
    match request.and_then(|request| start(request, daemon)) {
        // A task of its own, which later connections can't displace.
        Ok(lines) => drop(tokio::spawn(relay(lines, stream))),
        Err(error) => {
            let _ = stream.write_all(&line(&Reply::<()>::Error(format!("{error:#}")))).await;
        }
    }
}

async fn read(stream: &mut UnixStream) -> Result<Request> {
    let user = stream.peer_cred()?.uid();
    ensure!(user == 0 || user == geteuid().as_raw(), "only the daemon's own user may steer it");
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_REQUEST as u64)).read_until(b'\n', &mut line).await?;
    ensure!(line.len() < MAX_REQUEST, "the request is longer than {MAX_REQUEST} bytes");
    serde_json::from_slice(&line)
        .context("the request is malformed, or from another version of memleak")
}

fn start(request: Request, daemon: Arc<Daemon>) -> Result<mpsc::Receiver<Vec<u8>>> {
    let permit = COMMANDS.try_acquire().ok().context("the daemon is busy; try again")?;
    let (sender, lines) = mpsc::channel(4);
    thread::Builder::new().name("command".to_owned()).spawn(move || {
        let replies = Replies(sender);
        if let Err(error) = commands::run(&daemon, request, &replies) {
            let _ = replies.send(&Reply::<()>::Error(format!("{error:#}")));
        }
        drop(permit);
    })?;
    Ok(lines)
}

async fn relay(mut lines: mpsc::Receiver<Vec<u8>>, mut stream: UnixStream) {
    let heartbeat = |_| Some(line(&Reply::<()>::Working));
    while let Some(line) = timeout(HEARTBEAT, lines.recv()).await.unwrap_or_else(heartbeat) {
        if !matches!(timeout(WRITE_TIME, stream.write_all(&line)).await, Ok(Ok(()))) {
            return;
        }
    }
}
