//! `memleak list`.

use std::io::Write;

use anyhow::Result;

use super::args::{format::FormatArgs, socket::SocketArgs};
use crate::{
    model::{
        Mode,
        listing::{Listed, Listing, counting, standing},
        trend::span,
    },
    units::{self, printable},
};

/// How many processes that are neither traced nor growing the text shows by default.
const QUIET_ROWS: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak list                  Traced, counted and growing processes, and the largest of the rest
  memleak list --format json    Every process")]
pub struct Args {
    /// Show every watched process, as JSON always does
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
    lines.join("\n")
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
    let mut text = match (&process.trace, &process.census) {
        (Some(trace), _) => {
            let (state, live) = (standing(trace.mode, trace.ended), trace.live_bytes as f64);
            let about = if trace.mode == Mode::Exact { "" } else { "about " };
            format!("{state}, {about}{} live, {}", units::bytes(live), trace.verdict)
        }
        (None, Some(census)) => {
            let (state, used) = (counting(census.ended), units::bytes(census.used_bytes as f64));
            format!("{state}, {used} in use, {}", census.verdict)
        }
        (None, None) => if process.growing { "not traced, growing" } else { "-" }.to_owned(),
    };
    if let Some(function) = process.trace.as_ref().and_then(|trace| trace.function.as_ref()) {
        text += &format!(" in {}", printable(function));
    }
    if let Some(finding) = process.census.as_ref().and_then(|census| census.finding()) {
        text += &format!(", {}", printable(&finding));
    }
    if let Some(lost @ 1..) = process.trace.as_ref().map(|trace| trace.lost_events) {
        text += &format!(", {lost} events lost");
    }
    text
}
