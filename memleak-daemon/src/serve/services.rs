//! The services that the selectors name, and those whose workers `--auto` has met.

use std::{sync::Arc, time::Instant};

use super::{select::Selection, settings::Settings, traced::Traced};
use crate::{
    model::service::Service,
    service::{Record, Selector, quickened, report_and_tip},
    session::Options,
    watch::{Identity, Seen},
};

/// Where workers are replaced, this many of a service's are traced at a time.
const MOST_TRACED: usize = 8;
/// Of the services that `--auto` has met.
const MOST_FOUND: usize = 16;

pub struct Services {
    /// With when `--auto` found each, if it did.
    records: Vec<(Record, Option<Instant>)>,
}

impl Services {
    pub fn new(selection: &Selection) -> Self {
        Self {
            records: selection
                .include
                .iter()
                .map(|it| (Record::new(it.clone(), false), None))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn meet(&mut self, watched: &[Seen], selection: &Selection, settings: &Settings) {
        self.records.iter_mut().for_each(|it| it.0.meet(watched, |seen| selection.may_pick(seen)));
        self.records.retain(|(record, found)| {
            let is_due = |at: Instant| {
                at.elapsed() > settings.auto_max_duration.saturating_add(settings.auto_cooldown)
            };
            found.is_none_or(|at| {
                (!is_due(at) || record.has_leaking_member()) && record.running().next().is_some()
            })
        });
    }

    /// Whether a selector wants probes in it, beside those that are `traced`.
    pub fn selects(&self, seen: &Seen, traced: &[Arc<Traced>]) -> bool {
        let identity = seen.identity;
        let mut selected = self.records.iter().filter(|it| it.1.is_none()).map(|it| &it.0);
        selected.any(|record| {
            // It may have become another program since it was met.
            if !matches!(record.selector, Selector::Tree(_)) && !record.selector.matches(seen) {
                return false;
            }
            let others = traced.iter().filter(|it| record.member(it.identity).is_some());
            record.member(identity).is_some_and(|member| {
                !record.is_short_lived(member) || others.count() < MOST_TRACED
            })
        })
    }

    /// `options`, with shorter steps for a worker that will soon be replaced. Any other would have its
    /// verdict as it starts.
    pub fn options_for(&self, identity: Identity, options: &Options) -> Options {
        let is_brief =
            |record: &Record| record.member(identity).is_some_and(|it| record.is_short_lived(it));
        match self.records.iter().any(|it| is_brief(&it.0)) {
            true => quickened(options, identity.age()),
            false => options.clone(),
        }
    }

    /// Makes a service of a process that `--auto` has picked, if it is a worker of its parent's.
    pub fn found(&mut self, worker: &Seen, watched: &[Seen]) {
        let parent = watched.iter().find(|it| it.identity.pid == worker.parent);
        let program = worker.listed.executable.as_ref();
        let is_known = self
            .records
            .iter()
            .any(|it| it.0.selector.matches(worker) || it.0.member(worker.identity).is_some());
        if let Some((parent, program)) =
            parent.filter(|it| it.listed.executable.as_ref() == program).zip(program)
            && !is_known
            && self.records.iter().filter(|it| it.1.is_some()).count() < MOST_FOUND
        {
            let record = Record::new(Selector::Workers(parent.identity, program.clone()), false);
            self.records.push((record, Some(Instant::now())));
        }
    }

    /// The young workers that have taken others' places, in the services that `--auto` still follows.
    pub fn heirs(&self, settings: &Settings) -> Vec<Identity> {
        let followed = self
            .records
            .iter()
            .filter(|it| it.1.is_some_and(|at| at.elapsed() < settings.auto_max_duration));
        let heirs = followed.flat_map(|(record, _)| {
            record.running().filter(|it| !it.is_parent && record.is_short_lived(it))
        });
        let mut heirs = Vec::from_iter(heirs.map(|it| it.seen.identity));
        heirs.sort_by_key(|identity| std::cmp::Reverse(identity.started));
        heirs
    }

    /// Takes the targets' latest reports.
    pub fn refresh(&mut self, targets: &[Arc<Traced>]) -> Vec<Service> {
        for (record, _) in &mut self.records {
            for target in targets {
                let (identity, report) = (target.identity, target.latest());
                if record.member(identity).is_some()
                    && record.latest(identity).is_none_or(|it| !Arc::ptr_eq(it, &report))
                {
                    record.observe(identity, report, target.trail());
                }
            }
            record.weigh(false);
        }
        let sessions =
            Vec::from_iter(targets.iter().filter_map(|it| Some((it.identity, it.session()?))));
        report_and_tip(self.records.iter().map(|it| &it.0), &sessions)
    }
}
