//! Gathers a service's pools into its findings and its verdict.

use crate::{
    model::{
        Verdict,
        service::Service,
        trend::{Group, span},
    },
    units::{self, counted},
    verdict::{
        reading::Rate,
        sum::{growth, order},
    },
};

use super::{life::Role, splice::FEWEST_LIVES};

/// A parent's records of past workers may wait for a collector, or fill a table, up to so many bytes.
const BOOKKEEPING: f64 = (64 << 10) as f64;

/// Turns the little that a parent gains, as it replaces its workers, from a finding into a warning.
pub fn excuse_parents(service: &mut Service, roles: &[Role]) {
    let hiring =
        roles.iter().filter(|it| it.lifespan.is_some()).filter_map(|it| it.parent.as_ref());
    for parent in hiring {
        let gain = parent.trend.growth_bytes_per_second * parent.duration_seconds;
        let has_lost = parent.scan.unreachable_bytes > Some(0);
        if parent.trend.verdict <= Verdict::Suspect && gain < BOOKKEEPING && !has_lost {
            service.pools.retain(|pool| pool.sum.pid != parent.pid);
            service.warnings.push(format!(
                "the parent, process {}, has gained {}: too little to tell from its records of past workers",
                parent.pid,
                units::bytes(gain)
            ));
        }
    }
}

/// It may run again, when a filter has changed the pools.
pub fn conclude(service: &mut Service) {
    let sums = || service.pools.iter().map(|pool| &pool.sum);
    let lines = sums().flat_map(|it| &it.trend.groups).filter(|it| it.verdict <= Verdict::Suspect);
    let mut groups = Vec::from_iter(lines.cloned().chain(sums().filter_map(|it| it.unplaced())));
    let rank = |group: &Group| (group.verdict, group.growth_bytes_per_second, group.live_bytes);
    groups.sort_by(|a, b| order(rank(a), rank(b)));
    let of_group = |group: &Group| {
        let (value, uncertainty) =
            (group.growth_bytes_per_second, group.growth_uncertainty_bytes_per_second);
        (group.verdict, Rate { value, uncertainty, at_least: group.growth_is_lower_bound })
    };
    let mut rate = growth(&groups, of_group, f64::hypot);
    if groups.is_empty() {
        let unexplained = sums().filter_map(|it| it.trend.unexplained_growth);
        rate.value = unexplained.fold(0.0, |sum, it| sum + it.bytes_per_second);
        rate.at_least = rate.value > 0.0;
    }
    // A parent that rests says nothing of workers that could not be judged.
    let grave = sums().map(|it| it.trend.verdict).filter(|&it| it <= Verdict::Suspect).min();
    service.verdict = grave.or(sums().next().map(|it| it.trend.verdict)).unwrap_or_default();
    (service.growth_bytes_per_second, service.growth_uncertainty_bytes_per_second) =
        (rate.value, rate.uncertainty);
    (service.growth_is_lower_bound, service.groups) = (rate.at_least, groups);
    service.time_to_limit_seconds.take_if(|_| grave.is_none());
    service.reason = format!("{}{}", service.verdict, headline(service));
}

/// What follows the verdict. It is not yet safe for a terminal.
fn headline(service: &Service) -> String {
    let (at_least, time) = (service.growth_is_lower_bound, span(service.duration_seconds));
    let rate = units::growth(
        service.growth_bytes_per_second,
        service.growth_uncertainty_bytes_per_second,
        at_least,
    );
    let rate = format!("{} {rate} in all", if at_least { "by" } else { "at" });
    let unjudged = service.pools.iter().filter(|it| it.sum.trend.verdict == Verdict::Unknown);
    let blind = service.pools.first().and_then(|it| it.sum.trend.blind_spot.as_ref());
    let runs = !service.running_pids.is_empty();
    let (is, grows) = if runs { ("is", "grows") } else { ("was", "grew") };
    let advice = |sentence: &str| if runs { format!(". {sentence}") } else { String::new() };
    match (service.verdict, service.life_seconds, blind) {
        (Verdict::Leaking, ..) if service.growth_bytes_per_second <= 0.0 => {
            format!("; memory {is} unreachable")
        }
        (Verdict::Leaking, ..) => format!(", {rate}"),
        (Verdict::Suspect, ..) if service.groups.is_empty() => {
            format!("; resident memory {grows} {rate}, and no site or type explains it")
        }
        (Verdict::Suspect, ..) => format!(", {rate}{}", advice("Watch for longer to be sure")),
        (Verdict::Stable, ..) => match unjudged.map(|it| it.processes).fold(0, u64::saturating_add)
        {
            0 => format!("; nothing was seen to keep growing in {time}"),
            count => format!(
                "; nothing was seen to keep growing in {time}, though {} showed too little to judge",
                counted(count, "process")
            ),
        },
        _ if service.pools.is_empty() => "; none of its processes could be watched".to_owned(),
        (.., Some(why)) => format!("; {why}"),
        (_, Some(life), _) => format!(
            "; its processes live for about {}, and a verdict takes {FEWEST_LIVES} lives of a few seconds or more",
            span(life)
        ),
        _ => format!(
            "; too little was seen in {time}{}",
            advice("Watch for longer, with --duration")
        ),
    }
}
