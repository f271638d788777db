//! The series of one service, which name none of its processes and so outlast them.

use prometheus::Result;

use super::{
    leak,
    sheet::{self, Sheet, label},
};
use crate::{
    model::{Verdict, service::Service},
    report::findings,
};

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
    let pooled =
        findings::of_service(service).filter(|it| runs && service.has_many_of(&it.1.executable));
    leak::add(sheet, ["", "", &name], &Vec::from_iter(pooled.map(|it| it.0)))
}
