//! Sums the processes of one role into a report of the usual shape.

use super::{life::Role, lines, sites::add_sites, types::heap};
use crate::{
    model::{Process, Verdict, heap::Heap, service::Pool, trend::ProcessTrend},
    verdict::{structures::gather, summary::conclude},
};

/// Of the sites, and of the types, that are no findings.
const MOST_AT_REST: usize = 20;

/// `None` if none of them has been watched.
pub fn pool(role: &Role) -> Option<Pool> {
    let latest = &role.lives.last()?.report;
    let mut sum = Process {
        pid: latest.pid,
        comm: latest.comm.clone(),
        executable: latest.executable.clone(),
        mode: role.lives.iter().map(|it| it.report.mode).max()?,
        census_only: role.lives.iter().all(|it| it.report.census_only),
        duration_seconds: latest.duration_seconds.max(role.lifespan.unwrap_or(0.0) / 2.0),
        lost_events: role.lives.iter().map(|it| it.report.lost_events).fold(0, u64::saturating_add),
        heap: heap(role),
        ..Process::default()
    };
    add_sites(role, &mut sum);
    lines::add(role, &mut sum);
    // The lives began at different times.
    let credits = sum.sites.iter_mut().flat_map(|site| &mut site.trend.types);
    credits.for_each(|it| it.estimated_earlier_bytes = 0);
    scale(&mut sum, role.processes as f64);
    gather(&mut sum, role.processes);
    let speaking = || {
        role.lives
            .iter()
            .filter(|it| role.trusts(it) && !it.has_exited())
            .map(|it| &it.report.trend)
    };
    let is_blind = role.lives.iter().all(|it| it.report.trend.blind_spot.is_some());
    sum.trend = ProcessTrend {
        unexplained_growth: speaking().find_map(|it| it.unexplained_growth),
        blind_spot: latest.trend.blind_spot.clone().filter(|_| is_blind),
        ..ProcessTrend::default()
    };
    sum.live_bytes = sum.sites.iter().map(|site| site.live_bytes).fold(0, u64::saturating_add);
    conclude(&mut sum);
    trim(&mut sum);
    Some(Pool {
        processes: role.processes,
        watched: role.lives.len() as u64,
        life_seconds: role.lifespan,
        sum,
    })
}

/// From an average process's rates to those of them all.
fn scale(sum: &mut Process, processes: f64) {
    let scale = |rate: &mut f64, uncertainty: &mut Option<f64>| {
        [rate].into_iter().chain(uncertainty).for_each(|it| *it *= processes)
    };
    for site in &mut sum.sites {
        scale(
            &mut site.growth_bytes_per_second,
            &mut site.trend.growth_uncertainty_bytes_per_second,
        );
    }
    let Some(heap) = &mut sum.heap else { return };
    scale(
        &mut heap.overall_growth_bytes_per_second,
        &mut heap.overall_growth_uncertainty_bytes_per_second,
    );
    for kind in &mut heap.types {
        scale(&mut kind.growth_bytes_per_second, &mut kind.growth_uncertainty_bytes_per_second);
        kind.growth_objects_per_second *= processes;
    }
}

/// They are in report order.
fn trim(sum: &mut Process) {
    sum.sites
        .truncate(sum.sites.partition_point(|it| it.verdict <= Verdict::Suspect) + MOST_AT_REST);
    if let Some(Heap { types, .. }) = &mut sum.heap {
        types.truncate(types.partition_point(|it| it.verdict <= Verdict::Suspect) + MOST_AT_REST);
    }
    conclude(sum);
}
