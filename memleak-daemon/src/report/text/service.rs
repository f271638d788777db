//! A service for a terminal: one answer for all its processes.

use super::{
    answer, census, head, memory,
    site::{place, stack},
    style::{Style, clipped, counted, rate, say, size, table},
};
use crate::{
    model::{
        Process,
        listing::{counting, standing},
        service::Service,
        trend::{Group, span},
    },
    units,
};

const MOST_FINDINGS: usize = 5;
const MOST_ROWS: usize = 8;
const MOST_WARNINGS: usize = 4;

/// A finding's line or, with none, its type. It is safe for a terminal.
pub fn title(service: &Service, group: &Group) -> String {
    let heap = || service.pool_of(group)?.heap.as_ref();
    match group.types.first() {
        _ if !group.sites.is_empty() => place(&group.frame, 120),
        Some(first) => {
            let kind = heap().and_then(|heap| heap.types.iter().find(|it| it.id == first.type_id));
            clipped(&kind.map_or(first.name.clone(), |kind| kind.label()), 160)
        }
        None => "blocks of many types".to_owned(),
    }
}

/// `members` are those of its processes that the report has.
pub(super) fn write(out: &mut String, service: &Service, members: &[&Process], style: Style) {
    say!(out, "{}", head::of_service(service, style));
    for group in service.groups.iter().take(MOST_FINDINGS) {
        service.pool_of(group).inspect(|sum| finding(out, service, sum, group, style));
    }
    if let Some(more @ 1..) = service.groups.len().checked_sub(MOST_FINDINGS) {
        say!(out, "\n  and {more} more, which --format json lists");
    }
    memory::write_outlook(out, service.memory_limit.as_ref(), time_to_limit(service), style);
    say!(out);
    basis(out, service);
    super::symbols::hint(out, &service.groups);
    for warning in service.warnings.iter().chain(&warnings(members)).take(MOST_WARNINGS) {
        say!(out, "{}", style.warning(warning));
    }
    write_members(out, members, style);
}

pub(super) fn time_to_limit(service: &Service) -> Option<f64> {
    service.time_to_limit_seconds.filter(|_| !service.running_pids.is_empty())
}

/// Each worker has much the same to say, and that is said once.
pub(super) fn warnings(members: &[&Process]) -> Vec<String> {
    let gist = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let mut all = Vec::from_iter(
        members.iter().flat_map(|it| it.warnings.iter().map(|text| (gist(text), it.pid, text))),
    );
    all.sort();
    let once = |alike: &[(String, u32, &String)]| match alike {
        [(_, pid, text)] => format!("process {pid}: {text}"),
        _ => format!("process {} and others: {}", alike[0].1, alike[0].2),
    };
    all.chunk_by(|a, b| a.0 == b.0).map(once).collect()
}

fn finding(out: &mut String, service: &Service, sum: &Process, group: &Group, style: Style) {
    if let Some(site) = sum.sites.iter().find(|site| group.sites.first() == Some(&site.id)) {
        answer::finding(out, sum, group, style);
        return stack(out, &site.frames, site.stack_complete, style);
    }
    let growth = units::growth(
        group.growth_bytes_per_second,
        group.growth_uncertainty_bytes_per_second,
        false,
    );
    say!(
        out,
        "\n  {}  {}",
        style.verdict(group.verdict, group.verdict.as_str()),
        style.bold(&title(service, group))
    );
    say!(out, "           {growth}; its line is not known");
    say!(out, "           {}", clipped(&group.reason, 300));
    census::types_of(out, sum, group);
}

pub(super) fn basis(out: &mut String, service: &Service) {
    let Service { probed_processes: probed, counted_processes: only_counted, .. } = *service;
    let rest = (service.pids.len() as u64).saturating_sub(probed.saturating_add(only_counted));
    let ways =
        [(probed, "with probes"), (only_counted, "by census"), (rest, "by resident memory alone")];
    let ways = Vec::from_iter(
        ways.iter().filter(|it| it.0 > 0).map(|(count, way)| format!("{count} {way}")),
    );
    let estimated = rest > 0 || service.life_seconds.is_some();
    say!(
        out,
        "Watched:   {}; {}{}",
        span(service.duration_seconds),
        ways.join(", "),
        if estimated { "; sums are estimates" } else { "" }
    );
    if let Some(life) = service.life_seconds {
        say!(
            out,
            "Replaced:  {} exited, at about {} old. Each gives back what it has gained.",
            service.exited_processes,
            span(life)
        );
    }
    if let Some(bytes) = service.resident_bytes {
        say!(out, "Resident:  {}, with what they share counted once", size(bytes));
    }
    if let Some((pool, heap)) =
        service.pools.first().and_then(|pool| Some((pool, pool.sum.heap.as_ref()?)))
    {
        let (bytes, whose) = (size(heap.used_bytes), counted(pool.processes, "process"));
        say!(
            out,
            "Heap:      about {bytes} in use by {whose}, with what they inherited counted once"
        );
    }
    if let lost @ 1.. =
        service.pools.iter().map(|it| it.sum.lost_events).fold(0, u64::saturating_add)
    {
        say!(out, "Lost:      {}; the figures may be too low", counted(lost, "event"));
    }
}

fn write_members(out: &mut String, members: &[&Process], style: Style) {
    let row = |process: &&Process| {
        let how = if process.heap.as_ref().is_some_and(|it| process.census_only && it.censuses == 1)
        {
            "counted once".to_owned()
        } else if process.census_only {
            counting(process.ended)
        } else {
            standing(process.mode, process.ended)
        };
        vec![
            process.pid.to_string(),
            clipped(&process.comm, 24),
            span(process.duration_seconds),
            process.heap.as_ref().map_or("-".to_owned(), |heap| size(heap.used_bytes)),
            rate(process.trend.growth_bytes_per_second, None),
            process.trend.verdict.to_string(),
            how,
        ]
    };
    let headings = ["pid", "<name", "watched", "heap", "growth", "<by itself", "<state"];
    let lines = table(&headings, &Vec::from_iter(members.iter().take(MOST_ROWS).map(row)));
    if !members.is_empty() {
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
        let more = members
            .len()
            .checked_sub(MOST_ROWS)
            .filter(|&it| it > 0)
            .map(|it| format!("And {it} more. "));
        say!(
            out,
            "{}",
            style.dim(&format!(
                "{}--format json or html has each one's own report.",
                more.unwrap_or_default()
            ))
        );
    }
}
