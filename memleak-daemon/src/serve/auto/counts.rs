//! The heaps that `--auto` counts.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use tracing::info;

use super::{
    places::share,
    policy::{Policy, Step, Work},
    round::Round,
};
use crate::{
    census::Allowance,
    serve::{
        attach::admit_counted,
        ending::{Why, end},
    },
    service::Counter,
    units::printable,
    watch::{Identity, Seen},
};

/// This many that have shown a leak are counted beside the others, and take none of their places.
const MOST_LEAKING: usize = 32;

#[derive(Default)]
pub struct Counts {
    /// Those whose first census is under way.
    starting: HashMap<Identity, Counter>,
    /// Those whose heaps were not understood, and which go straight to probes.
    opaque: HashSet<Identity>,
}

impl Counts {
    pub fn is_starting(&self) -> bool {
        !self.starting.is_empty()
    }

    pub fn is_starting_on(&self, identity: Identity) -> bool {
        self.starting.contains_key(&identity)
    }

    pub fn is_opaque(&self, identity: Identity) -> bool {
        self.opaque.contains(&identity)
    }

    pub fn admit_started(&mut self, round: &Round) {
        // By the time that it grows again, it may have another heap.
        self.opaque.retain(|&it| round.is_growing(it) || round.heirs.contains(&it));
        let started: Vec<_> = self.starting.extract_if(|_, it| it.report().is_some()).collect();
        for (identity, counter) in started {
            match counter.report().filter(|report| report.ended.is_none()) {
                Some(report) if report.heap.is_some() => {
                    admit_counted(round.daemon, identity, counter)
                }
                Some(report) => self.give_up(round, identity, &report.warnings.join("; ")),
                None => {}
            }
        }
    }

    /// Ends the counts that have had their time, and begins on the fastest that are `waiting`.
    /// Returns those for which it is time for probes.
    pub fn review<'a>(
        &mut self,
        round: &Round<'a>,
        policy: &mut Policy,
        mut waiting: Vec<&Seen>,
    ) -> Vec<&'a Seen> {
        let (daemon, now) = (round.daemon, Instant::now());
        waiting.retain(|seen| !policy.is_cooling(Work::Count, seen.identity, now));
        let (mut to_probe, mut holders, mut leaking) = (Vec::new(), Vec::new(), 0);
        let mut present = daemon.present();
        present.retain(|target| !target.stands_in());
        let has_place =
            present.iter().filter(|it| it.is_active() && it.counter().is_some() && !it.has_leak());
        let wanted = has_place.count() + self.starting.len() + waiting.len();
        let mut queue = wanted.saturating_sub(daemon.settings.auto_max_counted).min(waiting.len());
        for target in &present {
            let Some(count) = target.counter().and_then(|it| it.report()) else { continue };
            let (identity, growing) = (target.identity, round.is_growing(target.identity));
            let step = policy.after_census(identity, &count, growing, queue > 0, now);
            to_probe.extend(round.seen(identity).filter(|_| step == Step::Probe));
            if !target.is_active() {
                continue;
            } else if step == Step::Release {
                end(daemon, target, if growing { Why::TimeUp } else { Why::Rests });
                queue = queue.saturating_sub(1);
                // One that has stopped growing is counted again as soon as it starts.
                if growing {
                    policy.cool_down(Work::Count, identity, now);
                }
            } else if target.has_leak() && leaking < MOST_LEAKING {
                leaking += 1;
            } else {
                holders.push(round.holder(target, false));
            }
        }
        let free =
            daemon.settings.auto_max_counted.saturating_sub(holders.len() + self.starting.len());
        let change =
            share(free, holders, waiting.iter().map(|it| round.runner(it.identity)).collect());
        let outpaced = present.iter().filter(|it| change.leave.contains(&it.identity));
        outpaced.for_each(|target| end(daemon, target, Why::Outpaced));
        change.enter.into_iter().for_each(|identity| self.start(round, identity));
        to_probe
    }

    fn start(&mut self, round: &Round, identity: Identity) {
        if !round.may_still_pick(identity) {
            return;
        }
        let steps = Some([round.daemon.interval(); 2]);
        match Counter::start(identity, &Allowance::background(), steps) {
            Ok(counter) => drop(self.starting.insert(identity, counter)),
            Err(error) => self.give_up(round, identity, &format!("{error:#}")),
        }
    }

    fn give_up(&mut self, round: &Round, identity: Identity, why: &str) {
        self.opaque.insert(identity);
        let next =
            round.daemon.unprobed().map_or("so it takes probes", |_| "and there are no probes");
        info!("cannot count the heap of {}, {next}: {}", identity.pid, printable(why));
    }
}
