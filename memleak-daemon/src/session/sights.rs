//! Turns what grows, and how busy each call is, into orders for the pilot. It reads the process's
//! files, so any call may be slow.

use std::{collections::BTreeMap, sync::Arc};

use memleak_common::{Cost, Op};
use rustc_hash::FxHashMap;

use super::{
    handle::Session,
    inbox::Item,
    orders::{Orders, Points},
};
use crate::{
    aim::{Candidate, Exposure, Hits, Quarry, Roster, Source, Traffic, Turn},
    books::Entry,
    model::{Aim, Kind},
    probe::AIMED_COST,
    stack::Catalogue,
    target::{Callers, Survey},
    trend::seconds,
};

/// The share of the budget that a roster plans for cold probes.
const COLD_SHARE: f64 = 0.35;
/// The most wrappers within wrappers that are climbed at one time.
const MOST_CLIMBS: usize = 4;
/// What a stack is taken to cost, before it is seen.
const USUAL_FRAMES: u64 = 16;

#[derive(Default)]
pub(super) struct Sights {
    pub traffic: Traffic,
    /// With the survey that they were found by.
    pub callers: Option<(Callers, Arc<Survey>)>,
    /// The call that stands for each site, by `SiteIndex`.
    pub calls: Vec<Option<u64>>,
    pub roster: Roster,
    pub cold: Arc<Points>,
    pub sizes: (u64, u64),
    pub since: Option<f64>,
    /// Whether `malloc` is traced throughout, so that only an interpreter's allocator is aimed at.
    pub is_calm: bool,
}

impl Sights {
    /// Takes the totals of the time and of each site's hits.
    pub fn count(&mut self, now: f64, time: Exposure, hits: &[Hits], is_calm: bool) {
        let probed = |site: usize, time: &Exposure| {
            let Some(call) = self.calls.get(site).copied().flatten() else { return 0.0 };
            let during =
                |calls: &[u64], seconds| calls.binary_search(&call).map_or(0.0, |_| seconds);
            during(&self.roster.cold, time.cold)
                + during(&self.roster.hot, time.windows[Turn::Hot as usize])
                + during(&self.roster.warm, time.windows[Turn::Warm as usize])
        };
        self.traffic.note(now, time, hits, probed);
        self.is_calm = is_calm;
        if is_calm {
            self.traffic.begin_anew();
        }
    }

    pub fn set(&mut self, session: &Session, quarry: &Quarry, at_ease: bool) -> (Orders, Aim) {
        if std::mem::replace(&mut self.sizes, quarry.sizes()) != self.sizes {
            self.traffic.forget_sieve();
        }
        let survey = session.probes.latest_survey();
        let known = self.callers.take().filter(|(_, by)| Arc::ptr_eq(by, &survey));
        let is_new = known.is_none();
        let mut callers =
            known.map_or_else(|| Callers::find(session.process.clone(), &survey), |it| it.0);
        let catalogue = session.desk().catalogue.clone();
        let mut roster = self.draw(session, &mut callers, &catalogue, quarry);
        for _ in 0..MOST_CLIMBS {
            if !callers.climb(&roster.busy) {
                break;
            }
            roster = self.draw(session, &mut callers, &catalogue, quarry);
        }
        let probed = roster.cold.iter().chain(&roster.hot);
        let probed = probed.map(|resume| (*resume, callers.calls()[resume].clone()));
        session.inbox.post(Item::Callers(probed.collect()));
        // Told each time, as the last of a cold probe's hits come in after it is retired.
        let is_left =
            |call| [&roster.cold, &roster.hot].iter().all(|it| it.binary_search(call).is_err());
        let left = (0..).zip(&self.calls).filter(|(_, call)| call.as_ref().is_some_and(is_left));
        session.enter(&Entry::Retired(left.map(|(site, _)| site).collect()));
        let at = session.status.now();
        session.enter(&Entry::Hunting { at, alone: !roster.has_windows });

        let aim = Aim {
            since_seconds: *self.since.get_or_insert(seconds(at)),
            cold_calls: roster.cold.len() as u64,
            hot_calls: roster.hot.len() as u64,
            sieved_calls: roster.left as u64,
            birthplaces: 0,
        };
        if is_new || roster.cold != self.roster.cold {
            self.cold = Arc::new(points(&callers, &roster.cold, Op::Cold));
        }
        let [hot, warm] = [&roster.hot, &roster.warm].map(|calls| points(&callers, calls, Op::Hot));
        (self.callers, self.roster) = (Some((callers, survey)), roster);
        (
            Orders {
                cold: self.cold.clone(),
                hot,
                warm,
                sizes: self.sizes,
                at_ease,
                is_for_calm: self.is_calm,
            },
            aim,
        )
    }

    fn draw(
        &mut self,
        session: &Session,
        callers: &mut Callers,
        Catalogue { stacks, modules, .. }: &Catalogue,
        quarry: &Quarry,
    ) -> Roster {
        let mut rates = FxHashMap::<u64, (f64, f64)>::default();
        self.calls.clear();
        for (site, stack) in stacks.iter().enumerate() {
            let is_birth = session.desk().books().marks().hits(site, Source::Born) > 0;
            let frames = stack.frames.iter().filter(|_| stack.kind == Kind::Heap && !is_birth);
            let files = frames.map_while(|at| Some((&modules[at.module()?], at.offset())));
            let call = callers.meet(files);
            if let Some(sum) = call.map(|call| rates.entry(call).or_default()) {
                let (rate, sieved) = self.traffic.rates(site);
                *sum = (sum.0 + rate, sum.1 + sieved);
            }
            self.calls.push(call);
        }
        let cost = |cost: Cost| session.seat.tables().global().cost[cost as usize].get();
        let stack = cost(Cost::Record) + USUAL_FRAMES * cost(Cost::Frame);
        let calls = callers.calls().iter().filter(|(_, caller)| caller.is_pooled || !self.is_calm);
        let candidates = calls.map(|(&resume, caller)| {
            let (rate, sieved) = rates.get(&resume).copied().unwrap_or_default();
            let trap = |emulated| cost(if emulated { Cost::Emulated } else { Cost::Stepped });
            let cost =
                caller.is_emulated().map(|emulated| AIMED_COST * seconds(trap(emulated) + stack));
            let (size, hint, is_shared) = (caller.size, caller.hint, caller.is_shared());
            Candidate { resume, size, hint, cost, is_shared, rate, sieved }
        });
        let share = COLD_SHARE * session.options().probe_budget().unwrap_or(0.0);
        Roster::draw(candidates.collect(), quarry, share, session.room().unwrap_or(u64::MAX))
    }
}

fn points(callers: &Callers, calls: &[u64], op: Op) -> Points {
    let mut by_module = BTreeMap::new();
    for (module, probes) in calls.iter().filter_map(|resume| callers.calls()[resume].probes(op)) {
        by_module.entry(Arc::as_ptr(&module)).or_insert((module, Vec::new())).1.extend(probes);
    }
    by_module.into_values().collect()
}
