//! The daemon's life, from taking its socket to a clean exit.

use std::{
    fs::File,
    net::TcpListener,
    os::fd::AsRawFd,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::{info, warn};

use super::{
    archive::Archive,
    control::{self, Socket},
    daemon::Daemon,
    http,
    log::PROMISED,
    paths,
    settings::Config,
    store::Store,
    workers::Workers,
};

/// Runs the daemon until SIGINT or SIGTERM.
pub fn run(config: Config) -> Result<()> {
    let settings = &config.settings;
    join_cgroup_namespace_of_init();
    let web = listen(&settings.listen_address)?;
    let socket = match &settings.socket {
        Some(path) => Socket::bind(path).with_context(|| {
            format!("cannot listen at {}; choose another path with --socket", path.display())
        })?,
        None => paths::first_free(&paths::private_socket()?, Socket::bind)
            .context("cannot make the control socket; choose a path with --socket")?,
    };
    let open = |dir: &_| Store::open(dir, settings.state_max_size);
    let store = match &settings.state_dir {
        Some(dir) => Ok(open(dir).with_context(|| {
            format!("cannot save reports in {}; choose another --state-dir", dir.display())
        })?),
        None => paths::state_dir()
            .and_then(|dir| paths::first_free(&dir, open))
            .context("name a folder for them with --state-dir"),
    };
    let state_dir = store.as_ref().ok().map(|store| store.dir().display().to_string());

    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(4)
        .enable_all()
        .build()?;
    let entered = runtime.enter();
    let signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    crate::last_resort::arm()?;
    let hangup = signal(SignalKind::hangup())?;

    let (sender, notices) = mpsc::channel();
    let path = socket.path().display().to_string();
    let unusual = std::path::absolute(socket.path()).ok().filter(|it| *it != paths::socket());
    let unusual = unusual.map(|it| it.display().to_string());
    let daemon = Arc::new(Daemon::new(config, Archive::new(store), unusual, sender));
    let workers = Workers::start(&daemon, notices)?;
    let address = web.local_addr()?;
    let (web, control) = (tokio::net::TcpListener::from_std(web)?, socket.listener()?);
    info!(target: PROMISED, socket = path, state_dir, "listening on {address}");
    if !address.ip().is_loopback() {
        warn!("anyone who can reach {address} can read the reports: HTTP has no authentication");
    }
    let _ = sd_notify::notify(false, &[NotifyState::Ready]);

    let outcome = runtime.block_on(async {
        tokio::select! {
            () = http::serve(web, &daemon) => Ok(()),
            () = control::serve(control, &daemon) => Ok(()),
            outcome = supervise(&daemon, &workers, signals, hangup) => outcome,
        }
    });
    let _ = sd_notify::notify(false, &[NotifyState::Stopping]);
    drop((socket, workers, entered));
    runtime.shutdown_background();
    info!("stopped");
    outcome
}

async fn supervise(
    daemon: &Daemon,
    workers: &Workers,
    [mut interrupt, mut terminate]: [Signal; 2],
    mut hangup: Signal,
) -> Result<()> {
    let mut pulse = tokio::time::interval(Duration::from_secs(5));
    loop {
        tokio::select! {
            _ = interrupt.recv() => return Ok(()),
            _ = terminate.recv() => return Ok(()),
            _ = hangup.recv() => warn!("SIGHUP ignored; restart the daemon to change its settings"),
            _ = pulse.tick() => {
                ensure!(workers.are_well(), "a thread of the daemon failed; please report this");
                if daemon.is_healthy() && sd_notify::watchdog_enabled(false, &mut 0) {
                    let _ = sd_notify::notify(false, &[NotifyState::Watchdog]);
                }
            }
        }
    }
}

fn listen(address: &str) -> Result<TcpListener> {
    // As Prometheus reads it, no host means every address.
    let listener = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; choose another with --web.listen-address")
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// From a container's own cgroup namespace, other containers' paths begin with `/..`. This must come
/// before any thread is started, so that all inherit it.
fn join_cgroup_namespace_of_init() {
    let namespace = |of| std::fs::read_link(format!("/proc/{of}/ns/cgroup")).ok();
    if geteuid().is_root()
        && namespace("1") != namespace("self")
        && let Ok(init) = File::open("/proc/1/ns/cgroup")
        // SAFETY: it takes only a descriptor, which is open.
        && unsafe { libc::setns(init.as_raw_fd(), libc::CLONE_NEWCGROUP) } != 0
    {
        warn!("without CAP_SYS_ADMIN, cgroup paths are relative to the daemon's own");
    }
}
