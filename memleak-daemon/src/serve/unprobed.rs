//! Where the kernel programs cannot be loaded, counts stand in for traces.

use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::{daemon::Daemon, gate::Gate};
use crate::{
    census::Allowance,
    service::Counter,
    session::{Options, Tracer},
    units::printable,
    watch::Identity,
};

/// Loading is tried again after this long, since it may have failed only for want of memory.
const RETRY: Duration = Duration::from_secs(600);
/// A large heap's first census is not waited for beyond this.
const FIRST_CENSUS: Duration = Duration::from_secs(1);

/// Loads the kernel programs, and keeps and logs what has become of that.
pub fn load(daemon: &Daemon, gate: &mut Gate) -> Result<Tracer> {
    let tracer = gate.tracer();
    let warning = tracer.as_ref().err().map(|error| {
        let why = format!("{error:#}");
        let why = printable(why.lines().next().unwrap_or_default());
        let loss = match daemon.options.census {
            true => "heaps are only counted and no allocating line is named",
            false => "with --no-census processes are only watched",
        };
        format!("no probes, so {loss}: {why}")
    });
    let now = warning.clone().map(|warning| (warning, Instant::now()));
    match (std::mem::replace(&mut *daemon.no_probes.lock(), now), warning) {
        (None, Some(warning)) => warn!("{warning}"),
        (Some(_), None) => info!("the kernel programs have loaded, so probes are used again"),
        _ => {}
    }
    tracer
}

pub fn retry_if_due(daemon: &Daemon) {
    let is_due = daemon.no_probes.lock().as_ref().is_some_and(|(_, at)| at.elapsed() > RETRY);
    if is_due {
        let _ = load(daemon, &mut daemon.gate.lock());
    }
}

/// Starts the count that stands in for a trace with these options.
pub fn count(daemon: &Daemon, identity: Identity, options: &Options) -> Result<Counter> {
    let steps = [options.first_interval.unwrap_or(options.interval), options.interval];
    let counter = Counter::start(identity, &Allowance::background(), Some(steps))?;
    daemon.unprobed().into_iter().for_each(|warning| counter.warn(warning));
    if options.follow_forks {
        counter.warn("following forks takes probes; select its children with --tree".into());
    }
    daemon.archive.resume(identity).inspect(|earlier| counter.warn(earlier.gap()));
    let began = Instant::now();
    while counter.report().is_none() && began.elapsed() < FIRST_CENSUS {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(counter)
}
