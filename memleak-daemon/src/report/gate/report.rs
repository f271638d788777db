//! The gate on one report.

use super::ruling::{FailOn, Ruling};
use crate::{
    model::{Ended, Process, Report, Verdict, service::Service},
    report::text::service::title,
    units::{self, counted},
};

/// Its processes have their findings entered.
pub fn judge(report: &Report, fail_on: &[FailOn]) -> Ruling {
    let mut ruling = Ruling::default();
    if report.processes.is_empty() && !fail_on.is_empty() {
        ruling.notes.push("passes only because nothing was traced".to_owned());
    }
    if fail_on.contains(&FailOn::Leaking) {
        growth(report, &mut ruling);
    }
    if fail_on.contains(&FailOn::Unreachable) {
        losses(report, &mut ruling);
    }
    for process in report.processes.iter().filter(|_| !fail_on.is_empty()) {
        children(process, &mut ruling);
    }
    ruling
}

/// A short-lived worker's own verdict may be of its warming up, and only a few are scanned.
fn is_spoken_for(report: &Report, process: &Process) -> bool {
    let mut services =
        report.services.iter().filter(|it| it.has_several() && it.selector.is_some());
    services.any(|it| it.pids.contains(&process.pid))
}

fn growth(report: &Report, ruling: &mut Ruling) {
    report.services.iter().filter(|it| it.has_several()).for_each(|it| of_service(it, ruling));
    // A job with no program of the user's own is there to run the installed one.
    let has_own = report.processes.iter().any(|it| !it.tool);
    let counts =
        |it: &Process| !it.tool || !has_own && it.executable == report.processes[0].executable;
    let mut unjudged = Vec::new();
    for process in report.processes.iter().filter(|it| !is_spoken_for(report, it)) {
        let (comm, pid) = (&process.comm, process.pid);
        match (leak(process), process.unseen_growth()) {
            (Some(leak), _) if counts(process) => ruling.fail(process, &leak),
            (Some(leak), _) => {
                let text = format!("{leak}, but is an installed program; `--only {comm}` gates it");
                ruling.note(process, &text);
            }
            _ if !counts(process) => {}
            (_, Some(growth)) => {
                ruling.blind = Some(format!(
                    "{comm} (pid {pid}) grows at about {}, and --fail-on cannot see why\n\
                     Trace it for longer and with --exact, or read the report's warnings.",
                    units::rate(growth, None)
                ));
            }
            _ if process.trend.verdict == Verdict::Suspect => {
                ruling.note(process, &format!("passes, though it is {}", process.trend.reason));
            }
            _ if is_unjudged(process) && process.ended != Some(Ended::Exec) => {
                unjudged.push(process)
            }
            _ => {}
        }
    }
    match unjudged[..] {
        [] => {}
        [process] => ruling.note(process, "passes only because too little of it was seen to judge"),
        [first, ..] => ruling.note(
            first,
            &format!(
                "passes only because too little of it was seen to judge, as do {} more",
                unjudged.len() - 1
            ),
        ),
    }
}

fn of_service(service: &Service, ruling: &mut Ruling) {
    let text = match (service.verdict, service.groups.first()) {
        (Verdict::Leaking, Some(group)) => format!("is leaking: {}", title(service, group)),
        (Verdict::Stable, _) => return,
        (Verdict::Leaking, None) => "is leaking".to_owned(),
        (Verdict::Suspect, None) => {
            let (name, reason) = (&service.name, &service.reason);
            let remedy = "Trace it for longer, or read the report's warnings.";
            return ruling.blind = Some(format!("the service {name} is {reason}\n{remedy}"));
        }
        _ => format!("passes, though it is {}", service.reason),
    };
    ruling.fails |= service.verdict == Verdict::Leaking;
    ruling.notes.push(format!("the service {} {text}", service.name));
}

fn losses(report: &Report, ruling: &mut Ruling) {
    let any_scanned = report.processes.iter().any(scanned);
    for process in report.processes.iter().filter(|it| !it.tool) {
        match unreachable(process) {
            Some(text) => ruling.fail(process, &text),
            None if scanned(process) && process.unconfirmed_bytes() > 0 => {
                let bytes = units::bytes(process.unconfirmed_bytes() as f64);
                let text = format!(
                    "passes, though no pointer was found to {bytes}: the scan could not prove it lost"
                );
                ruling.note(process, &text);
            }
            // An exec takes the heap with it.
            None if scanned(process) || process.ended == Some(Ended::Exec) => {}
            None if process.sites.is_empty() && !process.census_only => {
                ruling.note(process, "passes only because no allocation of it was seen");
            }
            None if any_scanned && is_spoken_for(report, process) => {}
            None if report.processes[0].from_start
                && !process.from_start
                && process.overhead.budget.is_some() =>
            {
                let text = format!(
                    "is an installed program, and was not scanned; `--only {}` gates it",
                    process.comm
                );
                ruling.note(process, &text);
            }
            None => {
                ruling.blind = Some(format!(
                    "--fail-on unreachable needs a scan, and process {} had none; trace with --scan",
                    process.pid
                ));
            }
        }
    }
}

fn children(process: &Process, ruling: &mut Ruling) {
    let Some(children) = &process.untraced_children else { return };
    let remedy = process.how_to_trace_children();
    match children.growing_pids.first() {
        Some(child) => {
            let (comm, pid) = (&process.comm, process.pid);
            ruling.blind = Some(format!(
                "process {child}, a child of {comm} (pid {pid}), kept growing and was not traced\n{remedy}."
            ));
        }
        None => {
            let count = counted(children.count, "child process");
            ruling.note(process, &format!("has {count} that the gate did not judge. {remedy}"));
        }
    }
}

fn leak(process: &Process) -> Option<String> {
    let leaks = process.findings.iter().filter(|it| it.verdict == Verdict::Leaking);
    match leaks.min_by_key(|it| it.function.is_none()) {
        Some(finding) if finding.function.is_some() => {
            Some(format!("is leaking in {}", finding.title()))
        }
        Some(finding) => Some(format!("is leaking {}", finding.title())),
        None if process.trend.verdict != Verdict::Leaking => None,
        None if process.omits_leaks() => {
            Some("is leaking at a site that the saved report leaves out".to_owned())
        }
        None => Some(format!("is {}", process.trend.reason)),
    }
}

/// A process whose every site is suppressed has no verdict either, and that was asked for.
fn is_unjudged(process: &Process) -> bool {
    let suppressed = process.trend.filter.iter().any(|filter| !filter.suppressed.is_empty());
    process.trend.verdict == Verdict::Unknown
        && !(suppressed && process.sites.is_empty() && !process.census_only)
}

fn unreachable(process: &Process) -> Option<String> {
    let sites = process.sites.iter().filter(|site| site.live_bytes > 0);
    let listed = sites.filter_map(|site| Some((site.scan.unreachable_bytes?, site.function())));
    let omitted = process.trend.filter.iter().map(|filter| {
        (filter.omitted_unreachable_bytes, "sites that the saved report leaves out".to_owned())
    });
    if let Some(heap) = process.heap.as_ref().filter(|_| process.census_only) {
        let listed =
            heap.types.iter().filter_map(|it| Some((it.scan.unreachable_bytes?, it.title())));
        let omitted =
            (heap.omitted.unreachable_bytes, "types that the saved report leaves out".into());
        let (bytes, title) = listed.chain([omitted]).max()?;
        return (bytes > 0)
            .then(|| format!("has {} unreachable in {title}", units::bytes(bytes as f64)));
    }
    let (bytes, place) = listed.chain(omitted).max()?;
    (bytes > 0).then(|| format!("has {} unreachable from {place}", units::bytes(bytes as f64)))
}

fn scanned(process: &Process) -> bool {
    process.scan.unreachable_bytes.is_some()
        || process.sites.iter().any(|site| site.scan.unreachable_bytes.is_some())
}
