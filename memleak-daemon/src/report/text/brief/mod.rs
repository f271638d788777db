//! The answer on one screen: what leaks, how fast, where, who holds it, and what to do next.

mod basis;
mod finding;
mod job;
mod largest;
mod process;
mod service;
mod stack;
#[cfg(test)]
mod tests;

use super::{
    cpu,
    fit::{self, ROOM},
    form::Form,
    head,
    style::{Style, say},
};
use crate::{
    model::{Finding, Process, Report, service::Service},
    report::findings,
};
use process::MOST_FINDINGS;

/// The services that speak for their processes, and the other processes.
fn parts(report: &Report) -> (Vec<&Service>, Vec<&Process>) {
    let services = Vec::from_iter(report.services.iter().filter(|it| it.has_several()));
    let speaks_for = |service: &&Service, process: &Process| {
        // Each followed child is gated by itself, so its finding is never hidden.
        let may_hide = service.selector.is_none() && service.groups.is_empty();
        service.pids.contains(&process.pid) && !(may_hide && job::stands_out(process))
    };
    let others = report.processes.iter().filter(|it| !services.iter().any(|s| speaks_for(s, it)));
    let others = others.collect();
    (services, others)
}

pub fn render(report: &Report, form: Form) -> String {
    let (style, (services, others)) = (Style { colour: form.colour }, parts(report));
    let mut sections = Vec::from_iter(services.iter().map(|it| service::render(it, report, form)));
    match others[..] {
        [] => {}
        [only] => sections.push(process::render(only, MOST_FINDINGS, form)),
        _ => sections.push(job::render(&others, form)),
    }
    sections
        .extend(report.has_cpu().then(|| cpu::render(report, form).trim_start().to_owned() + "\n"));
    let more = "More:      --full shows every site and type, with whole stacks and the evidence.";
    format!("{}{}\n", sections.join("\n"), style.dim(more))
}

/// A line or two for each service or process that a reader must hear of.
pub fn headlines(report: &Report) -> String {
    let (style, (services, others)) = (Style { colour: false }, parts(report));
    let mut out = String::new();
    let mut tell = |headline: String, first: Option<Finding>| {
        say!(out, "{headline}");
        first.inspect(|it| say!(out, "  {:8} {}", it.verdict, fit::finding(it, ROOM)));
    };
    for service in services {
        tell(head::of_service(service, style), findings::of_service(service).next().map(|it| it.0));
    }
    let told = if others.len() > 1 {
        tell(job::headline(&others, style), None);
        job::culprits(&others)
    } else {
        others
    };
    for process in told.into_iter().take(MOST_FINDINGS) {
        tell(head::of_process(process, style), findings::of(process).into_iter().next());
    }
    out
}
