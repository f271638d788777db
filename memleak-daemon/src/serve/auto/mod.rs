//! `--auto`: counts the heaps of growing processes, and probes and scans those whose blocks in use grow.

mod counts;
mod places;
mod policy;
mod round;
mod traces;

use counts::Counts;
use policy::Policy;
use round::Round;
use traces::Traces;

use super::daemon::Daemon;
use crate::{model::listing::Origin, watch::Seen};

pub struct Auto {
    policy: Policy,
    counts: Counts,
    traces: Traces,
}

impl Auto {
    pub fn new(daemon: &Daemon) -> Self {
        let (counts, traces) = Default::default();
        Self { policy: Policy::new(daemon.settings.clone()), counts, traces }
    }

    /// Whether a first census or a scan is awaited.
    pub fn is_waiting(&self) -> bool {
        self.counts.is_starting() || self.traces.is_scanning()
    }

    pub fn round(&mut self, daemon: &Daemon, watched: &[Seen]) {
        let Self { policy, counts, traces } = self;
        let heirs = daemon.services.lock().heirs(&daemon.settings);
        let round = Round { daemon, watched, heirs };
        let tracing = traces.review(&round, policy);
        counts.admit_started(&round);

        let (present, interrupted) = (daemon.present(), daemon.archive.earlier());
        for target in present
            .iter()
            .filter(|it| it.origin() == Origin::Auto && (it.is_active() || it.has_leak()))
        {
            round.seen(target.identity).inspect(|seen| daemon.services.lock().found(seen, watched));
        }
        let was_mine = |seen: &Seen| {
            interrupted.iter().any(|it| it.identity == seen.identity && it.origin == Origin::Auto)
        };
        let is_new = |seen: &&Seen| {
            (seen.listed.growing || was_mine(seen) || round.heirs.contains(&seen.identity))
                && present.iter().all(|target| target.identity != seen.identity)
                && !counts.is_starting_on(seen.identity)
                && !daemon.is_left_alone(seen.identity)
                && !daemon.has_faulted(seen.identity)
                && daemon.selection.may_pick(seen)
        };
        let heirs =
            Vec::from_iter(round.heirs.iter().filter_map(|&it| round.seen(it)).filter(is_new));
        let others = watched.iter().filter(is_new).filter(|it| !round.heirs.contains(&it.identity));
        let (mut to_probe, to_count): (Vec<_>, Vec<_>) = others.partition(|seen| {
            !daemon.options.census || was_mine(seen) || counts.is_opaque(seen.identity)
        });
        to_probe.extend(counts.review(&round, policy, to_count));
        traces.fill(&round, policy, &tracing, to_probe, heirs);
    }
}
