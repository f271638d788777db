//! Watches services for one command: posts probes and censuses among their members, and collects the reports.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    counter::Counter,
    record::{Member, Record, report_and_tip},
    roster::{self, Candidate, Post, quickened},
    selector::Selector,
    source::Source,
};
use crate::{
    census::Allowance,
    model::{Ended, Process, Report, Verdict, service::Service},
    pace::Pace,
    session::{Options, Tracer},
    watch::{Identity, Seen, Watcher},
};

/// How many of a service's processes have probes at a time: under a budget, and with none.
const MOST_PROBED: (usize, usize) = (4, 64);
const MOST_COUNTED: usize = 16;
/// Of the lives that are over, a report has the gravest and latest so many.
const MOST_REPORTED: usize = 8;
/// Resident memory is read this often, and a rise of so many bytes is growth.
const WATCH: (Duration, u64) = (Duration::from_secs(1), 256 << 10);
/// Posting takes no longer in one round, so that new workers are still noticed.
const ROUND: Duration = Duration::from_millis(500);

pub struct Crew {
    watcher: Watcher,
    records: Vec<Record>,
    posts: FxHashMap<Identity, (Source, Instant)>,
    /// Those in which a post has failed.
    failed: FxHashSet<(Identity, bool)>,
    /// None if there are to be no probes.
    tracer: Option<Tracer>,
    allowance: Allowance,
    options: Options,
    reports: Pace,
    /// Whether the last census is to be the only one.
    pub counts_once: bool,
}

impl Crew {
    pub fn new(
        selectors: Vec<Selector>,
        options: &Options,
        allowance: Allowance,
        tracer: Option<Tracer>,
    ) -> Self {
        Self {
            watcher: Watcher::new(WATCH.0, WATCH.1),
            records: selectors
                .into_iter()
                .map(|it| Record::new(it, options.follow_forks))
                .collect(),
            posts: FxHashMap::default(),
            failed: FxHashSet::default(),
            tracer,
            allowance,
            options: Options { follow_forks: false, ..options.clone() },
            reports: Pace::new(20, Duration::from_millis(500)),
            counts_once: false,
        }
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Looks for processes that have come or gone, and fills the posts. Returns any new verdicts.
    pub fn round(&mut self) -> Result<Option<Vec<Service>>> {
        let (began, is_pass) = (Instant::now(), self.watcher.until_pass().is_zero());
        let watched = if is_pass { self.watcher.pass() } else { self.watcher.glance() }?;
        let allowed =
            |seen: &Seen| seen.identity.pid != std::process::id() && seen.listed.comm != "memleak";
        self.records.iter_mut().for_each(|record| record.meet(&watched, allowed));
        self.failed.retain(|it| Seen::find(&watched, it.0).is_some());
        let runs = |identity| {
            self.records.iter().flat_map(Record::running).any(|it| it.seen.identity == identity)
        };
        let is_over = |&(&identity, (source, _)): &(&Identity, &(Source, _))| {
            source.ended().is_some() || !runs(identity) && identity.is_running()
        };
        let over = Vec::from_iter(self.posts.iter().filter(is_over).map(|it| *it.0));
        over.into_iter().for_each(|identity| self.relieve(identity, Ended::Duration));
        for (place, post) in
            (0..self.records.len()).flat_map(|it| [(it, Post::Probes), (it, Post::Census)])
        {
            while began.elapsed() < ROUND && self.fill(place, post).is_some() {}
        }
        if is_pass {
            self.records.iter_mut().for_each(|record| record.weigh(false));
        }
        let (posts, records) = (&self.posts, &mut self.records);
        let collect = || {
            posts.iter().for_each(|(&identity, (source, _))| {
                hand_in(records, identity, source.whole_report(), source)
            });
            let sessions = posts
                .iter()
                .filter_map(|(&identity, it)| Some((identity, it.0.session()?.clone())));
            report_and_tip(records.iter(), &Vec::from_iter(sessions))
        };
        Ok(self.reports.run_if_due(collect))
    }

    fn candidate(&self, record: &Record, member: &Member) -> Candidate {
        let identity = member.seen.identity;
        let post = |(source, since): &(Source, Instant)| {
            (source.session().map_or(Post::Census, |_| Post::Probes), since.elapsed().as_secs_f64())
        };
        Candidate {
            post: self.posts.get(&identity).map(post),
            verdict: record.latest(identity).map(|report| report.trend.verdict),
            is_growing: member.seen.listed.growing,
            is_parent: member.is_parent,
            is_short_lived: record.is_short_lived(member),
            refuses_probes: self.failed.contains(&(identity, true)),
            age: identity.age(),
        }
    }

    /// Makes one change, if one is due.
    fn fill(&mut self, place: usize, post: Post) -> Option<()> {
        let places = match post {
            Post::Probes => self
                .tracer
                .as_ref()
                .map(|_| self.options.budget.map_or(MOST_PROBED.1, |_| MOST_PROBED.0))?,
            Post::Census => self.options.census.then_some(MOST_COUNTED)?,
        };
        let record = &self.records[place];
        let members = Vec::from_iter(
            record.running().filter(|it| !self.failed.contains(&(it.seen.identity, false))),
        );
        let all = Vec::from_iter(members.iter().map(|member| self.candidate(record, member)));
        let (out, first) = roster::next(&all, post, places)?;
        let (out, identity) =
            (out.map(|it| members[it].seen.identity), members[first].seen.identity);
        out.into_iter().for_each(|identity| self.relieve(identity, Ended::Duration));
        match self.start(identity, post) {
            Ok(source) => _ = self.posts.insert(identity, (source, Instant::now())),
            Err(error) => {
                self.failed.insert((identity, post == Post::Probes));
                if identity.is_running() {
                    self.records[place].warn(format!("{error:#}"));
                }
            }
        }
        Some(())
    }

    fn start(&self, identity: Identity, post: Post) -> Result<Source> {
        let options = quickened(&self.options, identity.age());
        let Some(tracer) = self.tracer.as_ref().filter(|_| post == Post::Probes) else {
            let steps = [options.first_interval.unwrap_or(options.interval), options.interval];
            let steps = (!self.counts_once).then(|| steps.map(|step| step / 2));
            return Ok(Source::Count(Counter::start(identity, &self.allowance, steps)?.into()));
        };
        let observer = match self.posts.get(&identity) {
            Some((Source::Count(counter), _)) => Some(counter.observer.clone()),
            _ => None,
        };
        tracer.attach(identity.pid, &options, observer).map(Source::Probes)
    }

    /// Ends a post, and keeps its last report.
    fn relieve(&mut self, identity: Identity, why: Ended) {
        let Some((source, _)) = self.posts.remove(&identity) else { return };
        source.session().inspect(|session| session.detach(why));
        let mut report = source.whole_report();
        report
            .iter_mut()
            .filter(|it| it.ended.is_none())
            .for_each(|it| Arc::make_mut(it).ended = Some(why));
        hand_in(&mut self.records, identity, report, &source);
    }

    /// Those that have posts, the gravest first.
    pub fn posted(&self) -> Vec<(Identity, Source)> {
        let mut all =
            Vec::from_iter(self.posts.iter().map(|(&identity, it)| (identity, it.0.clone())));
        let latest = |identity| self.records.iter().find_map(|record| record.latest(identity));
        all.sort_by_key(|(identity, source)| {
            let verdict = latest(*identity).map_or(Verdict::Unknown, |report| report.trend.verdict);
            (
                verdict.min(Verdict::Stable),
                source.session().is_none(),
                identity.started,
                identity.pid,
            )
        });
        all
    }

    /// Ends every post, with the report that `last` makes of it.
    pub fn finish(mut self, mut last: impl FnMut(&Source) -> Option<Process>) -> Report {
        for (identity, source) in self.posted() {
            hand_in(&mut self.records, identity, last(&source).map(Arc::new), &source);
        }
        self.records.iter_mut().for_each(|record| record.weigh(true));
        let mut processes = Vec::<Process>::new();
        for record in &self.records {
            let (mut over, mut running): (Vec<_>, Vec<_>) =
                record.lives().rev().partition(|it| it.has_exited());
            over.sort_by_key(|it| {
                (
                    it.report.ended != Some(Ended::Oom),
                    it.report.trend.verdict,
                    it.report.census_only,
                )
            });
            running.sort_by_key(|it| it.report.pid);
            for life in running.into_iter().chain(over.into_iter().take(MOST_REPORTED)) {
                if processes.iter().all(|known| known.pid != life.report.pid) {
                    processes.push(Process::clone(&life.report));
                }
            }
        }
        Report { services: report_and_tip(self.records.iter(), &[]), ..Report::new(processes) }
    }
}

fn hand_in(
    records: &mut [Record],
    identity: Identity,
    report: Option<Arc<Process>>,
    source: &Source,
) {
    let Some(report) = report else { return };
    let trail = source.trail();
    records.iter_mut().for_each(|record| record.observe(identity, report.clone(), trail.clone()));
}
