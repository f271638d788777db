//! `--auto`: counts the heaps of growing processes, and probes and scans those whose blocks in use grow.

mod counts;
mod places;
mod policy;
mod round;
mod scans;
mod traces;

use counts::Counts;
use policy::Policy;
use round::Round;
use scans::Scans;
use traces::Traces;

use super::daemon::Daemon;
use crate::{model::listing::Origin, watch::Seen};

pub struct Auto {
    policy: Policy,
    counts: Counts,
    traces: Traces,
    scans: Scans,
}

impl Auto {
    pub fn new(daemon: &Daemon) -> Self {
        let (counts, traces, scans) = Default::default();
        Self { policy: Policy::new(daemon.settings.clone()), counts, traces, scans }
    }

    /// Whether a first census or a scan is awaited.
    pub fn is_waiting(&self) -> bool {
        self.counts.is_starting() || self.traces.is_scanning()
    }

    pub fn round(&mut self, daemon: &Daemon, watched: &[Seen]) {
        let Self { policy, counts, traces, scans } = self;
        let has_probes = daemon.unprobed().is_none();
        policy.has_probes = has_probes;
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
            has_probes
                && interrupted
                    .iter()
                    .any(|it| it.identity == seen.identity && it.origin == Origin::Auto)
        };
        let is_new = |seen: &&Seen| {
            (seen.listed.growing || was_mine(seen) || round.heirs.contains(&seen.identity))
                && present.iter().all(|target| target.identity != seen.identity)
                && !counts.is_starting_on(seen.identity)
                && !daemon.is_left_alone(seen.identity)
                && !daemon.has_faulted(seen.identity)
                && daemon.selection.may_pick(seen)
        };
        let mut heirs =
            Vec::from_iter(round.heirs.iter().filter_map(|&it| round.seen(it)).filter(is_new));
        let others = watched.iter().filter(is_new).filter(|it| !round.heirs.contains(&it.identity));
        let (mut to_probe, mut to_count): (Vec<_>, Vec<_>) = others.partition(|seen| {
            !daemon.options.census || was_mine(seen) || counts.is_opaque(seen.identity)
        });
        if !has_probes {
            to_count.extend(heirs.drain(..).filter(|it| !counts.is_opaque(it.identity)));
            daemon.settings.auto_scan.then(|| scans.start_next(daemon, policy));
        }
        to_probe.extend(counts.review(&round, policy, to_count));
        traces.fill(&round, policy, &tracing, to_probe, heirs);
    }
}
