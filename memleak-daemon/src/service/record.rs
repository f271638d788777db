//! One service's members as they come and go, and what each has shown.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{gauge::Gauge, selector::Selector};
use crate::{
    model::{Process, Verdict, fate::now, service::Service},
    session::Session,
    trend::median,
    verdict::service::{Life, MATURE, Role, Trail, conclude, excuse_parents, pool, tips},
    watch::{Identity, Seen},
};

const MOST_MEMBERS: usize = 8192;
/// Of the lives that are over: how many are kept with probes and without, and for how long once
/// there are newer ones.
const MOST_OVER: (usize, Duration) = (32, Duration::from_secs(600));
/// How many kinds of process are told apart, and how many of each one's counts and ages are kept.
const MOST_KINDS: (usize, usize) = (64, 21);
/// A member that has exited can still hand in its report for this long.
const GRACE: Duration = Duration::from_secs(30);
/// A life of more seconds is long enough for a verdict at the usual pace.
const SHORT_LIFE: f64 = 90.0;
const MOST_WARNINGS: usize = 8;

/// A program, and whether the process forks others that run it.
type Kind = (Option<String>, bool);

pub struct Member {
    pub seen: Seen,
    pub is_parent: bool,
    gone: Option<Instant>,
}

#[derive(Default)]
struct Habits {
    counts: VecDeque<f64>,
    ages_at_exit: VecDeque<f64>,
}

struct Entry {
    identity: Identity,
    is_parent: bool,
    life: Life,
    at: Instant,
}

pub struct Record {
    pub selector: Selector,
    /// Whether the children of members are members.
    descends: bool,
    name: Option<String>,
    members: FxHashMap<Identity, Member>,
    habits: BTreeMap<Kind, Habits>,
    /// The latest to begin last.
    lives: Vec<Entry>,
    exited: u64,
    warnings: Vec<String>,
    gauge: Gauge,
    began: Instant,
}

impl Member {
    fn kind(&self) -> Kind {
        (self.seen.listed.executable.clone(), self.is_parent)
    }
}

impl Record {
    pub fn new(selector: Selector, follows_forks: bool) -> Self {
        let (descends, name) = (
            follows_forks || matches!(selector, Selector::Tree(_)),
            selector.name().map(str::to_owned),
        );
        let (members, habits, lives, exited, warnings, gauge) = Default::default();
        Self {
            selector,
            descends,
            name,
            members,
            habits,
            lives,
            exited,
            warnings,
            gauge,
            began: Instant::now(),
        }
    }

    /// Takes all the machine's processes, by PID. Only those that are `allowed` can be members.
    pub fn meet(&mut self, watched: &[Seen], allowed: impl Fn(&Seen) -> bool) {
        let mut eldest_first = Vec::from_iter(watched.iter().filter(|seen| allowed(seen)));
        eldest_first.sort_by_key(|seen| seen.identity.started);
        let mut present = FxHashMap::<u32, &Seen>::default();
        for seen in eldest_first {
            // An orphan has another parent, and is still a descendant.
            let is_heir = self.descends
                && (present.contains_key(&seen.parent)
                    || self.members.contains_key(&seen.identity));
            if present.len() < MOST_MEMBERS && (is_heir || self.selector.matches(seen)) {
                self.name.get_or_insert_with(|| seen.listed.comm.clone());
                present.insert(seen.identity.pid, seen);
            }
        }
        self.part_with(&present);
        let forked = |seen: &Seen| {
            present
                .get(&seen.parent)
                .is_some_and(|it| it.listed.executable == seen.listed.executable)
        };
        let parents =
            FxHashSet::from_iter(present.values().filter(|it| forked(it)).map(|it| it.parent));
        let mut counts = BTreeMap::<Kind, f64>::new();
        for &seen in present.values() {
            let was_parent = self.members.get(&seen.identity).is_some_and(|it| it.is_parent);
            let is_parent = was_parent || parents.contains(&seen.identity.pid) && !forked(seen);
            let member = Member { seen: seen.clone(), is_parent, gone: None };
            *counts.entry(member.kind()).or_default() += 1.0;
            self.members.insert(seen.identity, member);
        }
        if self.habits.len() >= MOST_KINDS.0 {
            self.habits.retain(|kind, _| counts.contains_key(kind));
        }
        for (kind, count) in counts.into_iter().take(MOST_KINDS.0) {
            push(&mut self.habits.entry(kind).or_default().counts, count);
        }
    }

    fn part_with(&mut self, present: &FxHashMap<u32, &Seen>) {
        let is_present = |identity: &Identity| {
            present.get(&identity.pid).is_some_and(|it| it.identity == *identity)
        };
        for (identity, member) in
            self.members.iter_mut().filter(|it| it.1.gone.is_none() && !is_present(it.0))
        {
            (member.gone, self.exited) = (Some(Instant::now()), self.exited + 1);
            if let Some(habits) = self.habits.get_mut(&member.kind()) {
                push(&mut habits.ages_at_exit, identity.age());
            }
        }
        let grace = if self.members.len() < 2 * MOST_MEMBERS { GRACE } else { Duration::ZERO };
        self.members.retain(|_, member| member.gone.is_none_or(|at| at.elapsed() < grace));
    }

    pub fn running(&self) -> impl Iterator<Item = &Member> {
        self.members.values().filter(|member| member.gone.is_none())
    }

    pub fn member(&self, identity: Identity) -> Option<&Member> {
        self.members.get(&identity)
    }

    pub fn has_leaking_member(&self) -> bool {
        let runs = |it: &&Entry| self.member(it.identity).is_some_and(|it| it.gone.is_none());
        self.lives.iter().filter(runs).any(|it| it.life.report.trend.verdict == Verdict::Leaking)
    }

    /// Whether it has ever had a member.
    pub fn has_begun(&self) -> bool {
        !self.habits.is_empty()
    }

    /// Whether it is young, and others of its kind have not grown old.
    pub fn is_short_lived(&self, member: &Member) -> bool {
        let ages = self.habits.get(&member.kind()).and_then(|it| usual(&it.ages_at_exit));
        member.seen.identity.age() < MATURE && ages.is_some_and(|age| age < SHORT_LIFE)
    }

    pub fn latest(&self, identity: Identity) -> Option<&Arc<Process>> {
        self.lives.iter().find(|it| it.identity == identity).map(|it| &it.life.report)
    }

    /// Takes a member's latest report, in place of any earlier one.
    pub fn observe(&mut self, identity: Identity, report: Arc<Process>, trail: Option<Arc<Trail>>) {
        let Some(&Member { is_parent, .. }) = self.members.get(&identity) else { return };
        let age = identity.age() - (now() - report.started_at - report.duration_seconds);
        let mut entry =
            Entry { identity, is_parent, life: Life { report, trail, age }, at: Instant::now() };
        let Some(earlier) = self.lives.iter_mut().find(|it| it.identity == identity) else {
            return self.lives.push(entry);
        };
        // A program that frees all as it exits takes its marks with it.
        let marks = |life: &Life| life.trail.as_ref().map_or(0, |it| it.hunt.marks());
        if entry.life.has_exited() && marks(&entry.life) < marks(&earlier.life) {
            entry.life.trail = earlier.life.trail.take();
        }
        *earlier = entry;
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Reads its memory and its limit, and forgets the lives that are too old to matter.
    pub fn weigh(&mut self, last: bool) {
        let mut members =
            Vec::from_iter(self.members.values().filter(|it| it.gone.is_none()).map(|it| &it.seen));
        members.sort_by_key(|seen| seen.identity.started);
        self.gauge.read(self.began.elapsed().as_secs_f64(), &members, last);
        // Far more are counted than probed, and must not push out the lives that show lines.
        let over = |entry: &Entry| {
            entry.life.report.ended.map(|_| usize::from(entry.life.report.census_only))
        };
        let mut counts = [0; 2];
        self.lives.iter().filter_map(over).for_each(|kind| counts[kind] += 1);
        let newest = self.lives.iter().map(|it| it.at).max();
        self.lives.retain(|entry| {
            let surplus = over(entry).filter(|&kind| counts[kind] > MOST_OVER.0);
            surplus.inspect(|&kind| counts[kind] -= 1);
            surplus.is_none() && newest.is_some_and(|newest| newest - entry.at < MOST_OVER.1)
        });
    }

    pub fn lives(&self) -> impl DoubleEndedIterator<Item = &Life> {
        self.lives.iter().map(|entry| &entry.life)
    }

    fn roles(&self) -> Vec<Role> {
        let mut roles = BTreeMap::<Kind, Role>::new();
        for Entry { identity, is_parent, life, .. } in &self.lives {
            let is_parent = *is_parent || self.member(*identity).is_some_and(|it| it.is_parent);
            roles
                .entry((life.report.executable.clone(), is_parent))
                .or_default()
                .lives
                .push(life.clone());
        }
        let parents =
            BTreeMap::from_iter(roles.iter().filter(|it| it.0.1).filter_map(|(kind, role)| {
                Some(((kind.0.clone(), false), role.lives.last()?.report.clone()))
            }));
        let finish = |(kind, role): (Kind, Role)| {
            let habits = self.habits.get(&kind);
            let processes =
                habits.and_then(|it| usual(&it.counts)).map_or(1, |it| it.round() as u64);
            let lifespan = habits.and_then(|it| usual(&it.ages_at_exit));
            (
                self.running().any(|it| it.kind() == kind),
                Role { processes, lifespan, parent: parents.get(&kind).cloned(), ..role },
            )
        };
        let mut roles = Vec::from_iter(roles.into_iter().map(finish));
        roles.sort_by_key(|(runs, role)| {
            std::cmp::Reverse((*runs, role.processes, role.parent.is_some()))
        });
        roles.into_iter().map(|it| it.1).collect()
    }

    fn report(&self) -> Service {
        let mut running_pids =
            Vec::from_iter(self.running().map(|member| member.seen.identity.pid));
        running_pids.sort_unstable();
        let mut service = Service {
            name: self.name.clone().unwrap_or_default(),
            selector: Some(self.selector.to_string()),
            running_pids,
            duration_seconds: self.began.elapsed().as_secs_f64(),
            exited_processes: self.exited,
            warnings: self.warnings.clone(),
            ..Service::default()
        };
        add_roles(&mut service, &self.roles());
        self.gauge.annotate(&mut service);
        conclude(&mut service);
        service
    }
}

/// The first is the most numerous.
pub(super) fn add_roles(service: &mut Service, roles: &[Role]) {
    let reports = || roles.iter().flat_map(|role| &role.lives).map(|life| &life.report);
    service.pids = reports().map(|it| it.pid).chain(service.running_pids.iter().copied()).collect();
    service.pids.sort_unstable();
    service.pids.dedup();
    service.counted_processes = reports().filter(|it| it.census_only).count() as u64;
    service.probed_processes = reports().count() as u64 - service.counted_processes;
    service.life_seconds = roles.first().and_then(|role| role.lifespan);
    service.pools = roles.iter().filter_map(pool).collect();
    excuse_parents(service, roles);
}

fn usual(latest: &VecDeque<f64>) -> Option<f64> {
    (!latest.is_empty()).then(|| median(&mut Vec::from(latest.clone())))
}

fn push(latest: &mut VecDeque<f64>, value: f64) {
    latest.truncate(MOST_KINDS.1 - 1);
    latest.push_front(value);
}

/// The services that have begun. Those of the `sessions` that trace their members get their tips.
pub fn report_and_tip<'a>(
    records: impl Iterator<Item = &'a Record>,
    sessions: &[(Identity, Arc<Session>)],
) -> Vec<Service> {
    let each = |record: &Record| {
        let service = record.report();
        let tips = tips(&service);
        let own = sessions.iter().filter(|it| record.member(it.0).is_some());
        own.for_each(|it| it.1.set_tips(tips.clone()));
        service
    };
    let mut services = Vec::from_iter(records.filter(|it| it.has_begun()).map(each));
    name_apart(&mut services);
    services
}

/// Numbers the services that have an earlier one's name, as metrics go by it.
fn name_apart(services: &mut [Service]) {
    let mut seen = FxHashMap::<String, u32>::default();
    for service in services {
        let count = seen.entry(service.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            service.name += &format!(" ({count})");
        }
    }
}
