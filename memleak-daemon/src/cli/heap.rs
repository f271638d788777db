//! `memleak heap`.

use std::{
    process::ExitCode,
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    args::{filter::FilterArgs, output::OutputArgs},
    exit::misuse,
    interrupts,
    progress::Progress,
};
use crate::{
    census::{Allowance, Watcher},
    heap::{Wanted, show_contents},
    model::{Ended, Report},
    target::{Process, space::Gone},
    units::{self, counted, printable},
    verdict::Losses,
};

/// Unless `--interval` is given, the duration holds this many, within these bounds.
const INTERVALS: (u32, Duration, Duration) =
    (45, Duration::from_millis(50), Duration::from_secs(1));
const REDRAW: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(after_help = "\
It reads the allocator's own records, so it sees blocks of any age. The process is neither stopped \
nor probed, and your own needs no privileges.

Examples:
  memleak heap 4242                  What its heap holds
  memleak heap 4242 --duration 45s   Which types grow
  memleak heap 4242 --contents       With a few blocks of each nameless type")]
pub struct Args {
    /// The process
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pid: u32,
    /// Take censuses for this long, and say which types grow; Ctrl-C reports sooner
    #[arg(long, value_name = "DURATION", value_parser = parse_positive)]
    duration: Option<Duration>,
    /// The time between them, or more for a large heap [default: a 45th of the duration, up to 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_positive, requires = "duration")]
    interval: Option<Duration>,
    /// Also show the first bytes of a few blocks of each nameless type, which may be secrets
    /// [default: 64]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "64", value_parser = clap::value_parser!(u64).range(1..=4096))]
    contents: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

fn parse_positive(text: &str) -> Result<Duration, String> {
    let duration = Some(units::parse_duration(text)?).filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "it must be longer than zero".to_owned())
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if self.duration.is_none() && (self.filters.is_gate() || self.filters.min_age.is_some()) {
            misuse(
                "one census shows no growth and no ages; --fail-on and --min-age need --duration",
            );
        }
        if self.filters.needs_scan() {
            misuse("--fail-on unreachable needs a scan");
        }
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        let usual =
            (self.duration.unwrap_or_default() / INTERVALS.0).clamp(INTERVALS.1, INTERVALS.2);
        let target = Process::open(self.pid)?;
        let mut watcher =
            Watcher::new(target, &Allowance::foreground(), self.interval.unwrap_or(usual))?;
        let mut ended = self.duration.map(|duration| watch(&mut watcher, duration)).transpose()?;
        if let Err(error) = watcher.take(Wanted { referrers: true, blocks: false }) {
            // The earlier censuses still make a report.
            ended = watcher.ended().or(ended);
            if watcher.latest().get().latest().is_none() {
                return Err(error);
            }
        }
        let mut process = watcher.report(Losses::default());
        process.ended = ended;
        if let Some((heap, most)) = process.heap.as_mut().zip(self.contents) {
            let shown = show_contents(heap, watcher.target().memory(), most);
            process
                .warnings
                .extend(shown.err().map(|error| format!("no contents are shown: {error}")));
        }
        let mut report = Report::new(vec![process]);
        filters.age(&mut report)?;
        Ok(filters.finish(report, output)?.unwrap_or(ExitCode::SUCCESS))
    }
}

/// Takes all the censuses but the last. Returns why it stopped.
fn watch(watcher: &mut Watcher, duration: Duration) -> Result<Ended> {
    let (sender, signals) = mpsc::channel();
    interrupts::forward(move || _ = sender.send(()))?;
    let (start, mut progress) = (Instant::now(), Progress::new());
    let (pid, comm) = (watcher.target().pid(), watcher.target().comm().unwrap_or_default());
    progress.say(&format!("counting the heap of {pid} ({})", printable(&comm)));
    loop {
        // The last census stands in for one that would come just before it.
        let left = duration.saturating_sub(start.elapsed());
        let is_near = left < Duration::from_secs_f64(watcher.latest().get().tick() / 2.0);
        let wait = if is_near { left } else { watcher.wait().min(left) };
        if signals.recv_timeout(wait.min(REDRAW)).is_ok() {
            return Ok(Ended::Signal);
        } else if start.elapsed() >= duration {
            return Ok(Ended::Duration);
        }
        match (!is_near).then(|| watcher.poll()) {
            Some(Err(error)) if error.is::<Gone>() => return Ok(Ended::Exit),
            Some(Err(error)) => return Err(error),
            _ => progress.draw(|| status(watcher, start.elapsed())),
        }
    }
}

fn status(watcher: &Watcher, elapsed: Duration) -> String {
    let found =
        watcher.latest().get().latest().map_or("no heap has been read".to_owned(), |heap| {
            let (bytes, types) =
                (units::bytes(heap.used_bytes as f64), counted(heap.types.len() as u64, "type"));
            format!("census {}: {bytes} in use, in {types}", heap.censuses)
        });
    format!("{}s, {found}. Ctrl-C to report.", elapsed.as_secs())
}
