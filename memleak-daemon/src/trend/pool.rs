//! Finds the leak that is spread so thinly over a caller's stacks that none of them shows it.

use super::{
    judge::{Judge, Judgement},
    record::Evidence,
};
use crate::model::Verdict;

/// Doubt about fewer stacks than this is left to each of them.
const FEWEST_FOR_DOUBT: usize = 5;

/// Judges the thin sites among `members` as one. If they grow together, those that took part get
/// that verdict, and their share of the rate.
pub fn judge_together(judge: &Judge, members: &[usize], sites: &mut [(Evidence, Judgement)]) {
    let thin: Vec<_> = members.iter().copied().filter(|&index| sites[index].1.thin).collect();
    if thin.len() < 2 {
        return;
    }
    let mut sum = Evidence::default();
    thin.iter().for_each(|&index| sum.add(&sites[index].0));
    let whole = judge.judge(&sum);
    match whole.verdict {
        Verdict::Leaking => {}
        Verdict::Suspect if thin.len() >= FEWEST_FOR_DOUBT => {}
        _ => return,
    }
    let first = judge.times.partition_point(|&time| time < whole.since).saturating_sub(1);
    let gain = |levels: &[f64]| levels[levels.len() - 1] - levels[first];
    let gains = thin.iter().map(|&index| (index, gain(&sites[index].0.levels)));
    let gains: Vec<_> = gains.filter(|(_, gain)| *gain > 0.0).collect();
    let total: f64 = gains.iter().map(|(_, gain)| gain).sum();
    let reason = format!("{} stacks of this caller, taken together: {}", gains.len(), whole.reason);
    for (index, gain) in gains {
        let share = gain / total;
        sites[index].1 = Judgement {
            reason: reason.clone(),
            rate: whole.rate * share,
            // So that the sites' errors, taken as independent, sum to the whole's.
            uncertainty: whole.uncertainty.map(|error| error * share.sqrt()),
            ..whole
        };
    }
}
