//! The series of one service, which name none of its processes and so outlast them.

use prometheus::Result;

use super::sheet::{self, Sheet, label};
use crate::model::{Verdict, service::Service};

const MOST_FINDINGS: usize = 5;

pub fn add(sheet: &mut Sheet, service: &Service) -> Result<()> {
    let name = label(&service.name);
    let figures = [
        (sheet::SERVICE_PROCESSES, Some(service.running_pids.len() as f64)),
        (sheet::SERVICE_EXITS, Some(service.exited_processes as f64)),
    ];
    // What it has left behind says nothing of now.
    let runs = !service.running_pids.is_empty();
    let present = [
        (sheet::SERVICE_LEAKING, Some(f64::from(service.verdict == Verdict::Leaking))),
        (sheet::SERVICE_GROWTH, Some(service.growth_bytes_per_second)),
        (sheet::SERVICE_RESIDENT, service.resident_bytes.map(|bytes| bytes as f64)),
        (sheet::SERVICE_LIMIT, service.memory_limit.as_ref().map(|limit| limit.limit_bytes as f64)),
        (sheet::SERVICE_TIME_TO_LIMIT, service.time_to_limit_seconds),
    ];
    for (metric, value) in figures.into_iter().chain(present.into_iter().filter(|_| runs)) {
        value.map_or(Ok(()), |value| sheet.add(&metric, &[&name], value))?;
    }
    // The series of a process that is one of a kind have its findings.
    let is_pooled =
        |group| service.pool_of(group).is_some_and(|it| service.has_many_of(&it.executable));
    let leaks = service.groups.iter().filter(|it| it.verdict == Verdict::Leaking && is_pooled(it));
    for group in leaks.filter(|_| runs).take(MOST_FINDINGS) {
        let function =
            if group.sites.is_empty() { String::new() } else { label(&group.frame.label()) };
        let kind = group.types.first().map(|it| label(&it.name)).unwrap_or_default();
        sheet.add(
            &sheet::SERVICE_FINDING,
            &[&name, &function, &kind],
            group.growth_bytes_per_second,
        )?;
    }
    Ok(())
}
