//! `memleak list`.

use std::io::Write;

use anyhow::Result;

use super::args::{format::FormatArgs, socket::SocketArgs};
use crate::{
    model::{
        Mode, Verdict,
        fate::date,
        listing::{Listed, Listing, SavedReport, counting, standing},
        trend::span,
    },
    units::{self, printable},
};

/// How many processes that are neither traced nor growing the text shows by default.
const QUIET_ROWS: usize = 10;
/// The same for saved reports.
const SAVED_ROWS: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak list                  Traced, counted and growing processes, and the largest of the rest
  memleak list --format json    Every process")]
pub struct Args {
    /// Show every watched process and the latest 50 saved reports, as JSON always does
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    socket: SocketArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let listing = self.socket.client().list()?;
        for warning in &listing.warnings {
            let _ = writeln!(std::io::stderr(), "warning: {}", printable(warning));
        }
        self.format.print(&listing, || table(&listing, self.all))
    }
}

fn table(listing: &Listing, all: bool) -> String {
    let notable = |process: &&Listed| process.has_report() || process.growing;
    let rows = listing.processes.iter().filter(notable).count() + QUIET_ROWS;
    let rows = if all { usize::MAX } else { rows };
    let head = ["PID", "NAME", "THREADS", "ANONYMOUS", "GROWTH", "LIMIT", "LIMIT IN", "TRACE"];
    let mut lines = vec![line(head.map(String::from))];
    lines.extend(listing.processes.iter().take(rows).map(|process| line(cells(process))));
    if let Some(more @ 1..) = listing.processes.len().checked_sub(rows) {
        lines.push(format!("and {more} more; --all shows them"));
    }
    for service in listing.services.iter().filter(|service| service.has_several()) {
        let (name, count) = (printable(&service.name), service.running_pids.len() as u64);
        lines.push(format!(
            "service {name} ({}): {}",
            units::counted(count, "process"),
            printable(&service.reason)
        ));
    }
    if let Some(dir) = listing.state_dir.as_ref().filter(|_| !listing.saved.is_empty()) {
        lines.push(format!("\nEarlier reports in {}, for `memleak show FILE`:", printable(dir)));
        let rows = if all { usize::MAX } else { SAVED_ROWS };
        lines.extend(listing.saved.iter().take(rows).map(saved));
        if let Some(more @ 1..) = listing.saved.len().checked_sub(rows) {
            lines.push(format!("and {more} more; --all shows them"));
        }
    }
    lines.join("\n")
}

fn saved(report: &SavedReport) -> String {
    let seen = || format!("last seen at {}", date(report.started_at + report.duration_seconds));
    let end = report.fate.as_ref().map_or_else(seen, |fate| fate.dated());
    let text = format!(
        "{:>7}  {:<15} {end}, {}: {}",
        report.pid,
        report.comm,
        past(report.verdict),
        report.name
    );
    printable(&text).into_owned()
}

fn past(verdict: Verdict) -> String {
    if verdict == Verdict::Unknown { "had no verdict".to_owned() } else { format!("was {verdict}") }
}

fn line([pid, name, threads, size, growth, limit, left, trace]: [String; 8]) -> String {
    format!(
        "{pid:>7}  {name:<15} {threads:>7} {size:>10} {growth:>13} {limit:>10} {left:>9}  {trace}"
    )
}

fn cells(process: &Listed) -> [String; 8] {
    let cell = |text: Option<String>| text.filter(|_| process.running).unwrap_or("-".into());
    let rate = |rate: f64| format!("{}/s", units::bytes(rate));
    [
        process.pid.to_string(),
        printable(&process.comm).into_owned(),
        cell(Some(process.threads.to_string())),
        cell(Some(units::bytes(process.anonymous_bytes as f64))),
        cell(process.resident_growth_bytes_per_second.map(rate)),
        cell(process.limit_bytes.map(|limit| units::bytes(limit as f64))),
        cell(process.time_to_limit_seconds.map(span)),
        state(process),
    ]
}

fn state(process: &Listed) -> String {
    let (standing, size, verdict) = match (&process.trace, &process.census) {
        (Some(trace), _) if process.counting => {
            ("detached, counting".to_owned(), None, trace.verdict)
        }
        (Some(trace), _) => {
            let about = if trace.mode == Mode::Exact { "" } else { "about " };
            let live = format!("{about}{} live", units::bytes(trace.live_bytes as f64));
            (standing(trace.mode, trace.ended), Some(live), trace.verdict)
        }
        (None, Some(census)) => {
            let used = format!("{} in use", units::bytes(census.used_bytes as f64));
            (counting(census.ended), Some(used), census.verdict)
        }
        (None, None) => {
            return if process.growing { "not traced, growing" } else { "-" }.to_owned();
        }
    };
    let standing =
        process.fate.as_ref().map_or(standing, |fate| printable(&fate.dated()).into_owned());
    let is_present = process.running && (process.traced() || process.counting);
    let verdict = if is_present { verdict.to_string() } else { past(verdict) };
    let parts = [Some(standing), size.filter(|_| is_present), Some(verdict)];
    let mut text = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    let first = process.findings.first().filter(|it| it.verdict <= Verdict::Suspect);
    if let Some(finding) = first.filter(|it| it.function.is_some()) {
        text += &format!(" in {}", printable(&finding.title()));
    }
    if let Some(finding) = process.census.as_ref().and_then(|census| census.finding()) {
        text += &format!(", {}", printable(&finding));
    }
    if let Some(lost @ 1..) = process.trace.as_ref().map(|trace| trace.lost_events) {
        text += &format!(", {lost} events lost");
    }
    text
}
