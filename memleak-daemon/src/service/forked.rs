//! Makes a service of a traced process and the workers that it forked. Pure.

use std::sync::Arc;

use super::record::add_roles;
use crate::{
    model::{Ended, Process, service::Service},
    trend::median,
    verdict::service::{Life, Role, Trail, conclude},
};

/// Fewer children are read more easily one by one.
const FEWEST_WORKERS: usize = 4;
/// A child that was attached within this many seconds of its parent was there before, at any age.
const AT_ONCE: f64 = 1.0;

/// The first of `traced` is the parent.
pub fn of_forks(traced: impl Iterator<Item = (Process, Option<Trail>)>) -> Option<Service> {
    let mut lives = traced.filter(|it| it.0.ended != Some(Ended::Exec)).map(|(report, trail)| {
        Life { age: report.duration_seconds, report: Arc::new(report), trail: trail.map(Arc::new) }
    });
    let first = lives.next()?;
    let parent = first.report.clone();
    let workers = Vec::from_iter(lives.filter(|it| it.report.executable == parent.executable));
    if workers.len() < FEWEST_WORKERS {
        return None;
    }
    let exited = Vec::from_iter(workers.iter().filter(|it| it.has_exited()));
    let is_new =
        |it: &&&Life| parent.from_start || it.report.started_at > parent.started_at + AT_ONCE;
    // Workers that all began and ended with their parent were not replaced.
    let last_start = workers.iter().map(|it| it.report.started_at).fold(0.0, f64::max);
    let is_replaced = exited.iter().any(|it| it.report.started_at + it.age < last_start);
    let mut ages = Vec::from_iter(exited.iter().filter(is_new).map(|it| it.age));
    let lifespan = (is_replaced && !ages.is_empty()).then(|| median(&mut ages));
    let at_a_time =
        workers.iter().map(|it| it.age).sum::<f64>() / parent.duration_seconds.max(f64::EPSILON);
    let running = workers.iter().chain([&first]).filter(|it| !it.has_exited());
    let mut service = Service {
        name: parent.comm.clone(),
        running_pids: running.map(|it| it.report.pid).collect(),
        duration_seconds: parent.duration_seconds,
        exited_processes: exited.len() as u64,
        memory_limit: parent.memory.memory_limit.clone(),
        ..Service::default()
    };
    service.running_pids.sort_unstable();
    let left = workers.iter().filter(|it| lifespan.is_none() && !it.has_exited());
    service.time_to_limit_seconds =
        left.filter_map(|it| it.report.memory.time_to_limit_seconds).reduce(f64::min);
    let processes = (at_a_time.round() as u64).clamp(1, workers.len() as u64);
    let workers = Role { lives: workers, processes, lifespan, parent: Some(parent) };
    add_roles(
        &mut service,
        &[workers, Role { lives: vec![first], processes: 1, ..Role::default() }],
    );
    conclude(&mut service);
    Some(service)
}
