//! Gathers judged sites into findings, and those into the process's verdict.

use super::{
    census, groups,
    headline::headline,
    reading::Rate,
    sum::{growth, order},
};
use crate::model::{Cause, Process, Site, Verdict, trend::Group};

/// Derives the process's figures and groups from its sites and types, and puts all in report order.
///
/// It changes no site's verdict, so it may run again when a filter has taken sites out.
pub fn conclude(process: &mut Process) {
    let rank = |site: &Site| (site.verdict, site.growth_bytes_per_second, site.live_bytes);
    process.sites.sort_by(|a, b| {
        order(rank(a), rank(b))
            .then(b.allocated_bytes.cmp(&a.allocated_bytes))
            .then(a.id.cmp(&b.id))
    });
    let sites = &process.sites;
    let mut groups = groups::of(sites);
    let rank = |group: &Group| (group.verdict, group.growth_bytes_per_second, group.live_bytes);
    groups.sort_by(|a, b| order(rank(a), rank(b)));

    let trend = &mut process.trend;
    let mut gravest = groups.first().map_or(Verdict::Unknown, |group| group.verdict);
    let mut rate = growth(
        &groups,
        |group| {
            let (value, uncertainty) =
                (group.growth_bytes_per_second, group.growth_uncertainty_bytes_per_second);
            (group.verdict, Rate { value, uncertainty, at_least: group.growth_is_lower_bound })
        },
        f64::hypot,
    );
    if let Some(filter) = trend
        .filter
        .as_ref()
        .filter(|it| it.omitted_verdict <= Verdict::Suspect || gravest > Verdict::Suspect)
    {
        gravest = gravest.min(filter.omitted_verdict);
        rate.value += filter.omitted_growth_bytes_per_second;
    }
    let unjudged =
        |site: &Site| site.verdict == Verdict::Unknown && site.growth_bytes_per_second > 0.0;
    // `stable` means that memleak looked, and that nothing grows.
    trend.verdict = match gravest {
        Verdict::Leaking => Verdict::Leaking,
        _ if trend.unexplained_growth.is_some() => Verdict::Suspect,
        Verdict::Stable if trend.blind_spot.is_some() || sites.iter().any(unjudged) => {
            Verdict::Unknown
        }
        other => other,
    };
    (trend.growth_bytes_per_second, trend.growth_uncertainty_bytes_per_second) =
        (rate.value, rate.uncertainty);
    trend.growth_is_lower_bound = rate.at_least || trend.unexplained_growth.is_some();
    trend.groups = groups;
    census::conclude(process);
    process.cause = census::cause(process);
    if let Some(heap) = &mut process.heap {
        let is_kept = process.cause == Some(Cause::Allocator);
        heap.remedy = census::remedy(heap, process.pid).filter(|_| is_kept);
    }
    process.trend.reason = headline(process);
}
