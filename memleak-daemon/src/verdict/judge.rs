//! Reads all the evidence of one process, and has each site's and type's verdict decided.

use super::{
    aimed::{self, Blame},
    census,
    decide::{Judgement, decide},
    doubts,
    evidence::{Censuses, Evidence},
    history, join,
    reading::Reading,
    resident, warming, windows,
};
use crate::model::{Process, Verdict, heap::Heap, trend::Unexplained};

pub struct Verdicts {
    /// By `SiteIndex`.
    pub sites: Vec<Judgement>,
    /// The last census, with its types judged, and what it could not see.
    pub heap: Option<Heap>,
    pub warnings: Vec<String>,
    pub unexplained: Option<Unexplained>,
    pub blind_spot: Option<String>,
    blames: Vec<Blame>,
}

/// The last census, with its types judged by the series alone.
pub fn judge_heap(censuses: &Censuses) -> Option<Heap> {
    census::judge(censuses, None, None).map(|judged| judged.heap)
}

pub fn judge(evidence: &Evidence) -> Verdicts {
    let mut readings = history::read_all(evidence.history, &evidence.callers);
    let growth = resident::growth(evidence);
    if let Some(horizons) = evidence.windows {
        windows::read_heap(evidence, horizons, growth, &mut readings);
    }
    let doubt = doubts::is_starting(evidence).then_some(doubts::STARTING);
    let counted = evidence.census.as_ref().and_then(|census| census::judge(census, growth, doubt));
    let hunted = evidence.hunt.zip(counted.as_ref().map(|counted| &counted.heap));
    let is_explained = hunted.is_some_and(|(hunt, heap)| aimed::is_explained(hunt, heap));
    if evidence.windows.is_some() && (evidence.coverage.glances || is_explained) {
        join::overrule_windows(evidence, &mut readings);
    }
    if let Some(counted) = &counted {
        join::overrule_by_types(evidence, &counted.heap, &mut readings);
        join::blame_for_steps(evidence, &counted.heap, &mut readings);
    }
    excuse(evidence, &mut readings);
    let in_heap = counted.as_ref().map_or(0.0, |counted| counted.accounts_for);
    let has_runtime = counted.as_ref().is_some_and(|it| it.heap.runtime.is_some());
    let least =
        if has_runtime { warming::RESIDENT / (evidence.now() - evidence.start()) } else { 0.0 };
    let beyond =
        growth.filter(|growth| in_heap < resident::EXPLAINED * growth && growth - in_heap > least);
    let unexplained =
        beyond.and_then(|growth| resident::attribute(evidence, growth, &mut readings));
    excuse(evidence, &mut readings);
    let leaks = |heap: &Heap| heap.types.iter().any(|kind| kind.verdict == Verdict::Leaking);
    let grows = unexplained.is_some() || counted.as_ref().is_some_and(|it| leaks(&it.heap));
    let rests_below = counted.as_ref().and_then(|it| it.rests_below).filter(|_| growth.is_none());
    let mut blind_spot = evidence.coverage.blind.clone();
    blind_spot = blind_spot.or_else(|| census::unjudged_pools(&counted.as_ref()?.heap));
    if evidence.windows.is_some() {
        let is_flat = growth.is_none();
        blind_spot = blind_spot
            .or_else(|| windows::too_brief(evidence))
            .or_else(|| windows::unseen_rise(evidence).filter(|_| is_flat))
            .or_else(|| windows::too_sparse(evidence).filter(|_| is_flat && rests_below.is_none()));
    }
    doubts::raise(evidence, grows, rests_below, &mut readings);
    let blames = hunted.map(|(hunt, heap)| join::read(evidence, hunt, heap, &mut readings));
    let sites = readings.into_iter().zip(&evidence.sites);
    let sites = sites.map(|(reading, facts)| decide(reading, facts.loss)).collect();
    let warnings = evidence.census.iter().flat_map(|it| it.series.warnings()).cloned().collect();
    let (heap, blames) = (counted.map(|it| it.heap), blames.unwrap_or_default());
    Verdicts { sites, heap, warnings, unexplained, blind_spot, blames }
}

fn excuse(evidence: &Evidence, readings: &mut [Reading]) {
    for (reading, site) in readings.iter_mut().zip(&evidence.sites) {
        warming::excuse_site(site.purpose, evidence.now(), reading);
    }
}

impl Verdicts {
    /// Writes them into a process whose sites are in `SiteIndex` order.
    pub fn enter(self, process: &mut Process) {
        process
            .sites
            .iter_mut()
            .zip(self.sites)
            .for_each(|(site, judgement)| judgement.enter(site));
        process.heap = self.heap;
        join::credit_hunted(process, &self.blames);
        process.warnings.extend(self.warnings);
        (process.trend.unexplained_growth, process.trend.blind_spot) =
            (self.unexplained, self.blind_spot);
    }
}
