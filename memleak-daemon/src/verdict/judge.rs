//! Reads all the evidence of one process, and has each site's verdict decided.

use super::{
    decide::{Judgement, decide},
    doubts,
    evidence::Evidence,
    history, resident, windows,
};
use crate::model::{Process, trend::Unexplained};

pub struct Verdicts {
    /// By `SiteIndex`.
    pub sites: Vec<Judgement>,
    pub unexplained: Option<Unexplained>,
    pub blind_spot: Option<String>,
}

pub fn judge(evidence: &Evidence) -> Verdicts {
    let mut readings = history::read_all(evidence.history, &evidence.callers);
    let growth = resident::growth(evidence);
    let mut blind_spot = evidence.coverage.blind.clone();
    if let Some(horizons) = evidence.windows {
        windows::read_heap(evidence, horizons, growth, &mut readings);
        blind_spot = blind_spot.or_else(|| windows::too_brief(evidence));
        blind_spot =
            blind_spot.or_else(|| windows::unseen_rise(evidence).filter(|_| growth.is_none()));
    }
    let unexplained =
        growth.and_then(|growth| resident::attribute(evidence, growth, &mut readings));
    doubts::raise(evidence, unexplained.is_some(), &mut readings);
    let sites = readings.into_iter().zip(&evidence.sites);
    let sites = sites.map(|(reading, facts)| decide(reading, facts.loss)).collect();
    Verdicts { sites, unexplained, blind_spot }
}

impl Verdicts {
    /// Writes them into a process whose sites are in `SiteIndex` order.
    pub fn enter(self, process: &mut Process) {
        for (site, Judgement { verdict, reason, rate }) in process.sites.iter_mut().zip(self.sites)
        {
            (site.verdict, site.trend.reason) = (verdict, reason);
            site.growth_bytes_per_second = rate.value;
            site.trend.growth_uncertainty_bytes_per_second = rate.uncertainty;
            site.trend.growth_is_lower_bound = rate.at_least;
        }
        (process.trend.unexplained_growth, process.trend.blind_spot) =
            (self.unexplained, self.blind_spot);
    }
}
