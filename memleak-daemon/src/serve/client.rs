//! A blocking client of the control socket.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use super::{
    paths,
    protocol::{Reply, Request},
};
use crate::{
    model::{
        Report,
        listing::{Listed, Listing},
    },
    scan::{self, Export, Progress},
};

/// A daemon at work says so every few seconds, so a silence this long means that it is stuck.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a command sends before its result.
pub enum Event {
    Progress(Progress),
    Export(Export, String),
}

/// Connects anew for each call, so it outlasts a restart of the daemon.
#[derive(Clone, Debug)]
pub struct Client {
    socket: PathBuf,
}

impl Client {
    /// With no path, the socket of this user's daemon, or else that of the system's.
    pub fn new(socket: Option<PathBuf>) -> Self {
        let system = Path::new(paths::SYSTEM_SOCKET);
        let socket = socket.unwrap_or_else(|| match paths::socket() {
            own if !own.exists() && system.try_exists().unwrap_or(true) => system.into(),
            own => own,
        });
        Self { socket }
    }

    pub fn list(&self) -> Result<Listing> {
        self.call(&Request::List)
    }

    /// Attaches with the daemon's own tracing options.
    pub fn attach(&self, pid: u32) -> Result<Listed> {
        self.call(&Request::Attach { pid, options: None })
    }

    pub fn detach(&self, pid: u32) -> Result<Listed> {
        self.call(&Request::Detach { pid })
    }

    pub fn baseline(&self, pid: u32) -> Result<Listed> {
        self.call(&Request::Baseline { pid })
    }

    /// The report of a process that is traced, or lately was. With no PID, of all that are.
    pub fn report(&self, pid: Option<u32>, min_age: Duration) -> Result<Report> {
        self.call(&Request::Report { pid, min_age })
    }

    /// Scans with the default options, and returns the report.
    pub fn scan(&self, pid: u32) -> Result<Report> {
        let options = scan::Options::default();
        self.call(&Request::Scan { pid, options, exports: Vec::new(), min_age: Duration::ZERO })
    }

    /// The baseline and the present.
    pub fn since_baseline(&self, pid: u32, sites_only: bool) -> Result<(Report, Report)> {
        self.call(&Request::SinceBaseline { pid, sites_only })
    }

    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.call_with(request, &mut |_| Ok(()))
    }

    pub fn call_with<T: DeserializeOwned>(
        &self,
        request: &Request,
        on: &mut dyn FnMut(Event) -> Result<()>,
    ) -> Result<T> {
        let mut stream = UnixStream::connect(&self.socket).map_err(|error| self.absent(error))?;
        let broken = || format!("the daemon at {} stopped answering", self.socket.display());
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        // A daemon that refuses closes at once, and its reason is still there to read.
        let _ = stream.write_all(&line);

        let mut replies = BufReader::new(stream);
        loop {
            line.clear();
            replies.read_until(b'\n', &mut line).with_context(broken)?;
            if !line.ends_with(b"\n") {
                bail!(broken());
            }
            let reply = serde_json::from_slice(&line)
                .context("cannot read the daemon's reply; is it another version of memleak?")?;
            match reply {
                Reply::Progress(progress) => on(Event::Progress(progress))?,
                Reply::Export(kind, text) => on(Event::Export(kind, text))?,
                Reply::Working => {}
                Reply::Done(value) => return Ok(value),
                Reply::Error(message) => bail!(message),
            }
        }
    }

    fn absent(&self, error: io::Error) -> anyhow::Error {
        let socket = self.socket.display();
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => anyhow!(
                "no daemon is listening at {socket}\n\
                 Start one with `sudo memleak daemon` or `sudo systemctl start memleak`, or name \
                 its socket with --socket.\n`memleak trace -p PID` needs no daemon."
            ),
            ErrorKind::PermissionDenied => {
                anyhow!("only the daemon's own user may use {socket}; try again with sudo")
            }
            _ => anyhow!("cannot connect to the daemon at {socket}: {error}"),
        }
    }
}
