//! The report for a terminal. In brief it is the answer; in full, the ranked sites and their stacks too.

mod answer;
mod brief;
mod census;
mod cpu;
pub(crate) mod fit;
mod form;
mod head;
mod kind;
pub mod memory;
mod next;
mod ranking;
mod runtime;
pub mod service;
mod site;
pub(crate) mod style;
mod symbols;
#[cfg(test)]
mod tests;

pub use brief::headlines;
pub use form::{Form, Presence};
pub use kind::render_type;
pub use next::for_shell;
pub use site::place;
pub(super) use site::stack;
use style::{Style, say};

use crate::model::{Process, Report, Site, Verdict};

/// A service with more processes than this stands for them.
const MOST_IN_FULL: usize = 2;

fn rule(out: &mut String, style: Style) {
    if !out.is_empty() {
        say!(out, "\n{}", style.dim(&"─".repeat(80)));
    }
}

pub fn render(report: &Report, form: Form) -> String {
    let is_empty =
        report.processes.is_empty() && !report.services.iter().any(|it| it.has_several());
    match form.full {
        _ if is_empty => "The report holds no process.\n".to_owned(),
        true => in_full(report, Style { colour: form.colour }) + &cpu::render(report, form),
        false => brief::render(report, form),
    }
}

fn in_full(report: &Report, style: Style) -> String {
    let mut out = String::new();
    // Among many processes, the answer is in those that leak.
    let mut processes: Vec<_> = report.processes.iter().collect();
    processes.sort_by_key(|process| process.trend.verdict);
    for service in report.services.iter().filter(|service| service.has_several()) {
        let is_member = |process: &&Process| service.pids.contains(&process.pid);
        let members = Vec::from_iter(processes.iter().copied().filter(is_member));
        rule(&mut out, style);
        service::write(&mut out, service, &members, style);
        // With too few censuses for a verdict, the largest heap is the answer.
        let is_brief = service.verdict == Verdict::Unknown && service.probed_processes == 0;
        let example = members.iter().filter(|_| is_brief).max_by_key(|it| it.live_bytes);
        if members.len() > MOST_IN_FULL {
            processes.retain(|it| {
                !is_member(it) || example.is_some_and(|example| example.pid == it.pid)
            });
        }
    }
    for process in processes {
        rule(&mut out, style);
        if process.census_only {
            census::write(&mut out, process, style);
            continue;
        }
        answer::write(&mut out, process, style);
        memory::write_trace(&mut out, process, style);
        census::write_beside_sites(&mut out, process, style);
        let detailed = ranking::write(&mut out, process, style);
        let scan = super::holders::process(process);
        if !scan.is_empty() {
            say!(out, "\n{}", scan.join("\n"));
        }
        for rank in detailed {
            say!(out);
            site::write(&mut out, process, &process.sites[rank], Some(rank + 1), style);
        }
    }
    out
}

/// One site of a process: its evidence and its whole stack.
pub fn render_site(process: &Process, site: &Site, colour: bool) -> String {
    let mut out = String::new();
    site::write(&mut out, process, site, None, Style { colour });
    out
}
