//! A service's answer, for all its processes.

use super::{
    basis, largest,
    process::{MOST_FINDINGS, write_findings},
};
use crate::{
    model::{Report, service::Service},
    report::{
        findings,
        text::{
            fit,
            form::{Form, Presence},
            head, memory,
            next::{self, Running},
            service,
            style::{Style, say},
            symbols,
        },
    },
};

const MOST_WARNINGS: usize = 4;

pub fn render(service: &Service, report: &Report, form: Form) -> String {
    let style = Style { colour: form.colour };
    let members =
        Vec::from_iter(report.processes.iter().filter(|it| service.pids.contains(&it.pid)));
    let all = Vec::from_iter(findings::of_service(service));
    let mut out = String::new();
    say!(out, "{}", head::of_service(service, style));
    let each = all.iter().map(|(finding, sum)| (finding, *sum));
    write_findings(&mut out, each.collect(), MOST_FINDINGS, style);
    let main = all.first().map(|it| it.1).or(service.pools.first().map(|pool| &pool.sum));
    main.filter(|_| all.is_empty()).inspect(|sum| largest::write(&mut out, sum, style));
    let (limit, seconds) = (service.memory_limit.as_ref(), service::time_to_limit(service));
    memory::write_outlook(&mut out, limit, seconds, style);
    say!(out);
    service::basis(&mut out, service);
    let warnings = [service.warnings.clone(), service::warnings(&members)].concat();
    basis::warn(&mut out, &warnings, MOST_WARNINGS, style);
    symbols::hint(&mut out, &service.groups);
    let mut out = fit::folded(&out);
    let running = Running::service(service, &members).filter(|_| form.presence != Presence::Ending);
    let next = main.and_then(|sum| next::of(sum, all.first().map(|it| &it.0), running));
    next.inspect(|next| next.write(&mut out, form.presence, style));
    out
}
