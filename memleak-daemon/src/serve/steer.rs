//! After each look at the machine, attaches to what should be traced.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tracing::{debug, warn};

use super::{
    attach::{has_room, identify, pick},
    auto::Auto,
    daemon::{Daemon, Wish},
    unprobed,
};
use crate::{
    model::listing::Origin,
    session::Options,
    units::printable,
    watch::{Identity, Seen},
};

/// Attaching to many processes is spread over rounds of this length, so that watching goes on.
const ROUND: Duration = Duration::from_secs(1);
/// A process that was caught before it had loaded its allocator can be traced a moment later.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(3600);

pub struct Steer {
    /// The process that each `--pid` named at the start.
    pinned: HashMap<u32, Seen>,
    /// After a failure: when to try again, and how long the wait was.
    retries: HashMap<Identity, (Instant, Duration)>,
    auto: Auto,
}

impl Steer {
    /// Attaches to each `--pid`, and recalls what the last daemon was asked to trace. Fails if the
    /// settings select processes and none could ever be traced or counted.
    pub fn start(daemon: &Daemon) -> Result<Self> {
        let Daemon { settings, selection, .. } = daemon;
        settings
            .trees
            .iter()
            .try_for_each(|&pid| identify(pid).map(drop).context("cannot use --tree"))?;
        let open_ended = settings.auto || !selection.include.is_empty();
        if open_ended
            && let Err(error) = unprobed::load(daemon, &mut daemon.gate.lock())
            && !daemon.options.census
        {
            return Err(error);
        }
        let matched = daemon.watched().iter().any(|seen| selection.matches(seen));
        if !matched && !selection.include.is_empty() {
            warn!("no process matches --name, --cgroup or --unit yet");
        }
        let earlier = daemon.archive.earlier();
        let following = daemon.options.follow_forks
            || earlier.iter().any(|it| it.origin == Origin::Attach && it.options.follow_forks);
        for entry in earlier {
            // Today's settings decide on the rest.
            if entry.origin == Origin::Attach || (entry.origin == Origin::Fork && following) {
                let options = Options { interval: daemon.interval(), ..entry.options };
                daemon.wishes.lock().insert(entry.identity, Wish::Trace(entry.origin, options));
            } else if !Seen::read(entry.identity).is_some_and(|seen| {
                selection.pids.contains(&entry.identity.pid)
                    || selection.matches(&seen)
                    || settings.auto && entry.origin == Origin::Auto
            }) {
                daemon.archive.resume(entry.identity);
            }
        }

        let (mut pinned, mut errors) = (HashMap::new(), Vec::new());
        for &pid in &selection.pids {
            let attached = identify(pid).and_then(|identity| {
                pinned.extend(Seen::read(identity).map(|seen| (pid, seen)));
                let wish = daemon.wishes.lock().get(&identity).cloned();
                match wish {
                    Some(Wish::Trace(origin, options)) => pick(daemon, identity, origin, &options),
                    _ => pick(daemon, identity, Origin::Selector, &daemon.options),
                }
            });
            errors.extend(attached.err());
        }
        let useless = !open_ended && daemon.targets().is_empty() && daemon.wishes.lock().is_empty();
        let fatal = errors.pop_if(|_| useless);
        errors.iter().for_each(|error| warn!("{}", printable(&format!("{error:#}"))));
        fatal.map_or(Ok(Self { pinned, retries: HashMap::new(), auto: Auto::new(daemon) }), Err)
    }

    /// Whether it awaits something that will come before the next pass.
    pub fn is_waiting(&self) -> bool {
        self.auto.is_waiting()
    }

    pub fn round(&mut self, daemon: &Daemon, watched: &[Seen]) {
        unprobed::retry_if_due(daemon);
        let began = Instant::now();
        let running = |identity: &Identity| Seen::find(watched, *identity).is_some();
        self.retries.retain(|identity, _| running(identity));
        daemon.wishes.lock().retain(|identity, _| running(identity) || identity.is_running());

        let traced: HashSet<_> = daemon.placed().iter().map(|target| target.identity).collect();
        let untraced = || watched.iter().filter(|seen| !traced.contains(&seen.identity));
        for seen in untraced() {
            let due = self.retries.get(&seen.identity).is_none_or(|(at, _)| *at <= began);
            if began.elapsed() > ROUND || daemon.is_stopping() {
                break;
            } else if due
                && self.wanted(daemon, seen).is_some()
                // It may have become an excluded program since it was last read.
                && let Some(fresh) = Seen::read(seen.identity)
                && let Some((origin, options)) = self.wanted(daemon, &fresh)
            {
                self.attach(daemon, seen.identity, origin, &options);
            }
        }
        if daemon.settings.auto {
            self.auto.round(daemon, watched);
        }
    }

    fn wanted(&self, daemon: &Daemon, seen: &Seen) -> Option<(Origin, Options)> {
        if daemon.has_faulted(seen.identity) {
            return None;
        }
        match daemon.wishes.lock().get(&seen.identity) {
            Some(Wish::Trace(Origin::Fork, _)) if !daemon.selection.may_pick(seen) => {
                return None;
            }
            Some(Wish::Trace(origin, options)) => return Some((*origin, options.clone())),
            Some(Wish::NoProbes | Wish::LeaveAlone) => return None,
            None => {}
        }
        // A PID that comes round again is the same service only if it runs the same program.
        let pinned = self.pinned.get(&seen.identity.pid).is_some_and(|first| {
            first.identity == seen.identity || first.listed.executable == seen.listed.executable
        });
        if pinned {
            return Some((Origin::Selector, daemon.options.clone()));
        }
        let running = daemon.placed();
        let services = daemon.services.lock();
        let selects = services.selects(seen, &running) && daemon.selection.may_pick(seen);
        selects.then(|| (Origin::Selector, services.options_for(seen.identity, &daemon.options)))
    }

    fn attach(&mut self, daemon: &Daemon, identity: Identity, origin: Origin, options: &Options) {
        let waited = self.retries.remove(&identity).map(|(_, waited)| waited);
        let full = has_room(daemon).is_err();
        let Err(error) = pick(daemon, identity, origin, options) else { return };
        let wait = waited.filter(|_| !full).map_or(FIRST_RETRY, |wait| LAST_RETRY.min(2 * wait));
        self.retries.insert(identity, (Instant::now() + wait, wait));
        let (pid, error) = (identity.pid, format!("{error:#}"));
        if waited.is_none() && identity.is_running() {
            warn!("cannot trace {pid} yet: {}", printable(&error));
        } else {
            debug!("cannot trace {pid}: {}", printable(&error));
        }
    }
}
