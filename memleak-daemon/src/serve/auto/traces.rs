//! The traces that `--auto` makes, each of which ends with a scan if it has found a leak.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Instant,
};

use tracing::warn;

use super::{
    places::share,
    policy::{Policy, Work},
    round::Round,
};
use crate::{
    model::{Verdict, listing::Origin},
    own_heap, scan,
    serve::{
        attach::{has_room, pick},
        daemon::SCAN_TURN,
        ending::{Why, end},
        traced::Traced,
    },
    session::{Options, Session},
    units::printable,
    watch::{Identity, Seen},
};

#[derive(Default)]
pub struct Traces {
    /// Those that are over but for their scans.
    scans: HashMap<Identity, (Why, JoinHandle<()>)>,
    /// Growing processes for which there was no room, and which have been logged.
    waiting: HashSet<Identity>,
}

impl Traces {
    pub fn is_scanning(&self) -> bool {
        !self.scans.is_empty()
    }

    /// Ends those that are done. Returns those that go on.
    pub fn review(&mut self, round: &Round, policy: &mut Policy) -> Vec<Arc<Traced>> {
        let mut mine = round.daemon.running();
        mine.retain(|target| {
            let is_mine = target.origin() == Origin::Auto;
            let why = is_mine.then(|| self.is_over(round, policy, target)).flatten();
            if let Some(why) = why {
                end(round.daemon, target, why);
                policy.cool_down(Work::Probes, target.identity, Instant::now());
            }
            is_mine && why.is_none()
        });
        let identities = Vec::from_iter(mine.iter().map(|target| target.identity));
        policy.retain(&identities);
        self.scans.retain(|identity, _| identities.contains(identity));
        self.waiting.retain(|&identity| round.seen(identity).is_some());
        mine
    }

    fn is_over(&mut self, round: &Round, policy: &mut Policy, target: &Traced) -> Option<Why> {
        let (identity, report) = (target.identity, target.latest());
        if let Some((why, scan)) = self.scans.get(&identity) {
            return scan.is_finished().then_some(*why);
        } else if round.heirs.contains(&identity) {
            return None;
        }
        let why = policy.is_done(identity, &report, round.is_growing(identity))?;
        let wants_scan =
            round.daemon.settings.auto_scan && report.trend.verdict <= Verdict::Suspect;
        let start =
            |session| thread::Builder::new().name("scan".into()).spawn(move || scan(session)).ok();
        match target.session().filter(|_| wants_scan).and_then(start) {
            Some(scan) => self.scans.insert(identity, (why, scan)).map(|_| why),
            None => Some(why),
        }
    }

    /// Gives the fastest that are `waiting` the places that are free, or that far slower ones have.
    pub fn fill(
        &mut self,
        round: &Round,
        policy: &mut Policy,
        tracing: &[Arc<Traced>],
        waiting: Vec<&Seen>,
        heirs: Vec<&Seen>,
    ) {
        let (daemon, now) = (round.daemon, Instant::now());
        let may_probe = |seen: &&Seen| {
            !policy.is_cooling(Work::Probes, seen.identity, now)
                && !daemon.refuses_probes(seen.identity)
                && !daemon.has_faulted(seen.identity)
                && daemon.selection.may_pick(seen)
        };
        let waiting =
            waiting.into_iter().filter(may_probe).map(|it| round.runner(it.identity)).collect();
        let free = daemon.settings.auto_max_traced.saturating_sub(tracing.len());
        let change = share(
            free,
            tracing
                .iter()
                .map(|it| round.holder(it, self.scans.contains_key(&it.identity)))
                .collect(),
            waiting,
        );
        // A worker may be gone before it is seen to grow, so the next ones get the places that are left.
        let left = free.saturating_sub(change.enter.len());
        let heirs =
            Vec::from_iter(heirs.into_iter().filter(may_probe).take(left).map(|it| it.identity));
        let outpaced = tracing.iter().filter(|it| change.leave.contains(&it.identity));
        outpaced.for_each(|target| end(daemon, target, Why::Outpaced));
        change
            .enter
            .into_iter()
            .chain(heirs)
            .for_each(|identity| self.probe(round, policy, identity));
    }

    fn probe(&mut self, round: &Round, policy: &mut Policy, identity: Identity) {
        if !round.may_still_pick(identity) {
            return;
        }
        // Children would stay traced after their parent, and those that grow are picked anyway.
        let daemon = round.daemon;
        let options = daemon.services.lock().options_for(identity, &daemon.options);
        let options = Options { follow_forks: false, ..options };
        let full = has_room(daemon).is_err();
        let Err(error) = pick(daemon, identity, Origin::Auto, &options) else { return };
        if !full {
            policy.cool_down(Work::Probes, identity, Instant::now());
        }
        if !full || self.waiting.insert(identity) {
            let error = format!("{error:#}");
            warn!("cannot trace {}, which is growing: {}", identity.pid, printable(&error));
        }
    }
}

/// It never pauses the process.
fn scan(session: Arc<Session>) {
    let _turn = SCAN_TURN.lock();
    match scan::run(&*session, &scan::Options::default(), &mut |_| ()) {
        Ok(scan) => session.set_findings(scan.findings().clone()),
        Err(error) => session.warn(format!("it could not be scanned: {error:#}")),
    }
    own_heap::trim();
}
