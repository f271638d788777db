//! `--auto`: counts the heaps of growing processes, and probes those whose blocks in use grow.

mod policy;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use policy::{Policy, Step};
use tracing::{info, warn};

use super::{
    attach::{admit_counted, has_room, pick},
    daemon::Daemon,
    ending::end,
    traced::Traced,
};
use crate::{
    census::Allowance,
    model::{Ended, listing::Origin},
    service::Counter,
    session::Options,
    units::printable,
    watch::{Identity, Seen},
};

pub struct Auto {
    policy: Policy,
    /// Those whose first census is under way.
    starting: HashMap<Identity, Counter>,
    /// Those whose heaps were not understood, and which go straight to probes.
    opaque: HashSet<Identity>,
    /// Growing processes for which there was no room, and which have been logged.
    waiting: HashSet<Identity>,
}

impl Auto {
    pub fn new(daemon: &Daemon) -> Self {
        let (starting, opaque, waiting) = Default::default();
        Self { policy: Policy::new(daemon.settings.clone()), starting, opaque, waiting }
    }

    /// Whether a first census is awaited.
    pub fn is_starting(&self) -> bool {
        !self.starting.is_empty()
    }

    pub fn round(&mut self, daemon: &Daemon, watched: &[Seen]) {
        // By the time that it grows again, it may have another heap.
        self.opaque.retain(|identity| is_growing(watched, *identity));
        self.waiting.retain(|identity| Seen::find(watched, *identity).is_some());
        let heirs = daemon.services.lock().heirs(&daemon.settings);
        let tracing = self.end_traces(daemon, watched, &heirs);
        self.admit_started(daemon);

        let (active, interrupted) = (daemon.active(), daemon.archive.earlier());
        for target in active.iter().filter(|target| target.origin() == Origin::Auto) {
            Seen::find(watched, target.identity)
                .inspect(|seen| daemon.services.lock().found(seen, watched));
        }
        let was_mine = |seen: &Seen| {
            interrupted.iter().any(|it| it.identity == seen.identity && it.origin == Origin::Auto)
        };
        let starting = HashSet::<_>::from_iter(self.starting.keys().copied());
        let is_new = |seen: &&Seen| {
            (seen.listed.growing || was_mine(seen) || heirs.contains(&seen.identity))
                && active.iter().all(|target| target.identity != seen.identity)
                && !starting.contains(&seen.identity)
                && !daemon.is_left_alone(seen.identity)
                && !daemon.has_faulted(seen.identity)
                && daemon.selection.may_pick(seen)
        };
        let (mut to_probe, to_count): (Vec<_>, Vec<_>) =
            watched.iter().filter(is_new).filter(|seen| !heirs.contains(&seen.identity)).partition(
                |seen| {
                    !daemon.options.census || was_mine(seen) || self.opaque.contains(&seen.identity)
                },
            );

        let counted: Vec<_> = active.iter().filter(|target| target.session().is_none()).collect();
        let room =
            daemon.settings.auto_max_counted.saturating_sub(counted.len() + self.starting.len());
        let to_count = self.policy.rank(to_count, Instant::now());
        to_count.iter().take(room).for_each(|identity| self.start_counting(daemon, *identity));
        let mut queue = to_count.len().saturating_sub(room);
        for target in counted {
            let wants_probes = self.review(daemon, target, watched, &mut queue);
            to_probe.extend(Seen::find(watched, target.identity).filter(|_| wants_probes));
        }

        let room = daemon.settings.auto_max_traced.saturating_sub(tracing);
        // A worker may be gone before it is seen to grow, so the next ones get the places that are left.
        let waiting = heirs.iter().filter_map(|&heir| Seen::find(watched, heir)).filter(is_new);
        let waiting =
            Vec::from_iter(waiting.flat_map(|seen| self.policy.rank(vec![seen], Instant::now())));
        for identity in
            self.policy.rank(to_probe, Instant::now()).into_iter().chain(waiting).take(room)
        {
            self.probe(daemon, identity);
        }
    }

    /// Returns how many of its traces go on.
    fn end_traces(&mut self, daemon: &Daemon, watched: &[Seen], heirs: &[Identity]) -> usize {
        let mut mine = Vec::new();
        for target in daemon.running().iter().filter(|target| target.origin() == Origin::Auto) {
            let identity = target.identity;
            let is_growing = is_growing(watched, identity);
            if !heirs.contains(&identity)
                && self.policy.is_done(identity, &target.latest(), is_growing)
            {
                end(daemon, target, Ended::Duration);
                self.policy.cool_down(identity, Instant::now());
            } else {
                mine.push(identity);
            }
        }
        self.policy.retain(&mine);
        mine.len()
    }

    fn start_counting(&mut self, daemon: &Daemon, identity: Identity) {
        if !may_still_pick(daemon, identity) {
            return;
        }
        match Counter::start(identity, &Allowance::background(), Some([daemon.interval(); 2])) {
            Ok(counter) => drop(self.starting.insert(identity, counter)),
            Err(error) => self.give_up_counting(identity, &format!("{error:#}")),
        }
    }

    fn admit_started(&mut self, daemon: &Daemon) {
        let started: Vec<_> = self.starting.extract_if(|_, it| it.report().is_some()).collect();
        for (identity, counter) in started {
            match counter.report().filter(|report| report.ended.is_none()) {
                Some(report) if report.heap.is_some() => admit_counted(daemon, identity, counter),
                Some(report) => self.give_up_counting(identity, &report.warnings.join("; ")),
                None => {}
            }
        }
    }

    fn give_up_counting(&mut self, identity: Identity, why: &str) {
        self.opaque.insert(identity);
        info!("cannot count the heap of {}, so it takes probes: {}", identity.pid, printable(why));
    }

    /// Ends a count that has had its time. `queue` is how many wait for a place. Returns whether
    /// it is time for probes.
    fn review(
        &mut self,
        daemon: &Daemon,
        target: &Arc<Traced>,
        watched: &[Seen],
        queue: &mut usize,
    ) -> bool {
        let (identity, growing) = (target.identity, is_growing(watched, target.identity));
        let step = self.policy.after_census(identity, &target.latest(), growing, *queue > 0);
        if step == Step::Release {
            end(daemon, target, Ended::Duration);
            *queue = queue.saturating_sub(1);
            // One that has stopped growing is counted again as soon as it starts.
            if growing {
                self.policy.cool_down(identity, Instant::now());
            }
        }
        step == Step::Probe
    }

    fn probe(&mut self, daemon: &Daemon, identity: Identity) {
        if !may_still_pick(daemon, identity) {
            return;
        }
        // Children would stay traced after their parent, and those that grow are picked anyway.
        let options = daemon.services.lock().options_for(identity, &daemon.options);
        let options = Options { follow_forks: false, ..options };
        let full = has_room(daemon).is_err();
        let Err(error) = pick(daemon, identity, Origin::Auto, &options) else { return };
        if !full {
            self.policy.cool_down(identity, Instant::now());
        }
        if !full || self.waiting.insert(identity) {
            let error = format!("{error:#}");
            warn!("cannot trace {}, which is growing: {}", identity.pid, printable(&error));
        }
    }
}

fn is_growing(watched: &[Seen], identity: Identity) -> bool {
    Seen::find(watched, identity).is_some_and(|seen| seen.listed.growing)
}

/// It may have become an excluded program since it was last read.
fn may_still_pick(daemon: &Daemon, identity: Identity) -> bool {
    Seen::read(identity).is_some_and(|now| daemon.selection.may_pick(&now))
}
