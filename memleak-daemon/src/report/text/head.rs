//! What every form of a report begins with: the verdict, and what became of the program.

use super::style::{Style, clipped, counted, say};
use crate::{
    model::{Process, Verdict, fate::date, service::Service},
    verdict,
};

const LONGEST: usize = 600;

/// `server (pid 12)`.
pub fn name(process: &Process) -> String {
    format!("{} (pid {})", clipped(&process.comm, 32), process.pid)
}

fn line(name: &str, verdict: Verdict, words: &str, is_gone: bool, style: Style) -> String {
    let was = if is_gone && verdict <= Verdict::Suspect { "was " } else { "" };
    let words = format!("{was}{}", clipped(words, LONGEST));
    format!("{}: {}", style.bold(name), style.verdict(verdict, &words))
}

pub fn of_process(process: &Process, style: Style) -> String {
    let words = verdict::headline(process);
    line(&name(process), process.trend.verdict, &words, process.has_exited(), style)
}

pub fn of_service(service: &Service, style: Style) -> String {
    let count = match service.running_pids.len() {
        0 => format!("{}, all gone", counted(service.pids.len() as u64, "process")),
        running => counted(running as u64, "process"),
    };
    let name = format!("{} ({count})", clipped(&service.name, 60));
    line(&name, service.verdict, &service.reason, service.running_pids.is_empty(), style)
}

pub fn write(out: &mut String, process: &Process, style: Style) {
    say!(out, "{}", of_process(process, style));
    if let Some(fate) = process.fate() {
        say!(out, "It {}.", clipped(&fate.dated(), 80));
    }
    if let Some(until) = process.counted_until {
        say!(
            out,
            "The verdict and rates are as of {}: censuses went on after the probes came out.",
            date(until)
        );
    }
}
