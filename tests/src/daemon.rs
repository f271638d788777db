//! Running `memleak daemon`, and reading what it serves.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use tempfile::TempDir;

use crate::{Child, Finished, Report, memleak, run};

/// A daemon on a free loopback port, with a control socket and a state folder of its own.
pub struct Daemon {
    pub child: Child,
    pub address: SocketAddr,
    folder: TempDir,
}

impl Daemon {
    /// Runs `memleak daemon OPTIONS`, and waits until it listens.
    #[track_caller]
    pub fn start(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let [socket, state] = ["control.sock", "state"].map(|name| folder.path().join(name));
        let mut child = Child::spawn(daemon_command(&socket, &state).args(options));
        let address = SocketAddr::from(([127, 0, 0, 1], port_of(&mut child)));
        Self { child, address, folder }
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("control.sock")
    }

    /// A client command such as `["attach", "42"]`, pointed at this daemon.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = memleak(args);
        command.arg("--socket").arg(self.socket());
        command
    }

    /// Runs a client command, which must succeed.
    #[track_caller]
    pub fn client(&self, args: &[&str]) -> Finished {
        run(&mut self.command(args)).success()
    }

    /// The text at `path`, which must be served with status 200.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let response = http_get(self.address.port(), path);
        assert_eq!(response.status, 200, "GET {path}: {}", response.text());
        response.text()
    }

    #[track_caller]
    pub fn report(&self, pid: u32) -> Report {
        Report::parse(&self.get(&format!("/api/v1/report?pid={pid}")))
    }
}

/// `memleak daemon` on a free loopback port.
pub fn daemon_command(socket: &Path, state: &Path) -> Command {
    let mut command = memleak(&["daemon", "--web.listen-address", "127.0.0.1:0"]);
    command.arg("--socket").arg(socket).arg("--state-dir").arg(state);
    command
}

/// Waits for a daemon to listen, and returns its port.
#[track_caller]
pub fn port_of(daemon: &mut Child) -> u16 {
    port_in(&daemon.wait_for_stderr("listening on 127.0.0.1:"))
}

/// The port of the first loopback address in a line.
#[track_caller]
pub fn port_in(line: &str) -> u16 {
    let digits = |(_, rest)| str::split(rest, |c: char| !c.is_ascii_digit()).next()?.parse().ok();
    line.split_once("127.0.0.1:").and_then(digits).expect("an address")
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// Gets `path` from a port on loopback. Any status is an answer.
#[track_caller]
pub fn http_get(port: u16, path: &str) -> Response {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(60)));
    let url = format!("http://127.0.0.1:{port}{path}");
    let response = config.build().new_agent().get(&url).call();
    let (head, body) = response.unwrap_or_else(|error| panic!("GET {url}: {error}")).into_parts();
    let body = body.into_with_config().read_to_vec().expect("a whole body");
    Response { status: head.status.as_u16(), body }
}
