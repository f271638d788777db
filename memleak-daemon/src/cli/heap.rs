//! `memleak heap`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Error, Result};

use super::{
    args::{
        filter::FilterArgs,
        output::OutputArgs,
        pid::{PROCESS, PidArgs, SPELLINGS},
        scan::{ScanArgs, Scanned},
        selector::{SELECTORS, SelectorArgs},
        symbol::SymbolArgs,
    },
    exit::misuse,
    instead, interrupts,
    progress::Progress,
    service::{Length, Plan},
};
use crate::{
    census::{self, Allowance, Watcher},
    heap::show_contents,
    model::{self, Ended, Report},
    scan::{self, Scan, Untraced},
    service::Selector,
    session::Options,
    target::{
        Dump, Process,
        space::{AddressSpace, Gone},
    },
    units::{self, counted, printable},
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
  memleak heap 4242 --scan           What is lost, and what holds the rest
  memleak heap --core core.4242      The same from a core file
  memleak heap --name nginx          All of a service's processes
  memleak heap 4242 --contents       With a few blocks of each nameless type")]
#[command(mut_arg("scan", |arg| arg.help("Also scan for lost blocks, and for what holds the others")))]
#[command(mut_arg("debug_dir", |arg| arg.requires("scan")))]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true).args(SPELLINGS).arg("core").args(SELECTORS))]
#[command(group = clap::ArgGroup::new("service").multiple(true).args(SELECTORS)
    .conflicts_with_all([PROCESS, "core", "contents", "root"]))]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<false>,
    /// Read this core file, from gcore or a crash, in place of a process
    #[arg(long, value_name = "FILE", conflicts_with_all = [PROCESS, "duration", "pause"])]
    core: Option<PathBuf>,
    /// Look for the core's program and libraries under this folder [default: /]
    #[arg(long, value_name = "DIR", requires = "core", conflicts_with = PROCESS)]
    root: Option<PathBuf>,
    /// Take censuses for this long, and say which types grow; Ctrl-C reports sooner
    #[arg(long, value_name = "DURATION", value_parser = parse_positive)]
    duration: Option<Duration>,
    /// The time between them, or more for a large heap [default: a 45th of the duration, up to 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_positive, requires = "duration")]
    interval: Option<Duration>,
    /// Also show the first bytes of a few blocks of each nameless type, which may be secrets;
    /// implies --full [default: 64]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "64", value_parser = clap::value_parser!(u64).range(1..=4096))]
    contents: Option<u64>,
    #[command(flatten)]
    scan: ScanArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    symbols: SymbolArgs,
    #[command(flatten)]
    selectors: SelectorArgs,
}

fn parse_positive(text: &str) -> Result<Duration, String> {
    let duration = Some(units::parse_duration(text)?).filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "it must be longer than zero".to_owned())
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        let (once, scans) = (self.duration.is_none(), self.scan.wanted());
        if self.filters.needs_scan() && !scans {
            misuse("--fail-on unreachable needs a scan; add --scan");
        } else if once && (self.filters.is_gate() && !scans || self.filters.min_age.is_some()) {
            misuse(
                "one census shows no growth and no ages; --fail-on and --min-age need --duration",
            );
        }
        self.filters.full |= self.contents.is_some() || self.scan.has_weak();
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        self.symbols.open()?;
        self.scan.use_folders(&self.symbols.debug_dir);
        self.scan.check()?;
        let (mut report, failure) = match self.selectors.selectors()? {
            none if none.is_empty() => self.of_one()?,
            selectors => self.of_services(selectors)?,
        };
        instead::warn_of_privileges(&mut report);
        filters.age(&mut report)?;
        let finished = filters.finish(report, output);
        failure.map_or(Ok(()), Err)?;
        Ok(finished?.unwrap_or(ExitCode::SUCCESS))
    }

    /// Also returns why a scan failed, if it did.
    fn of_one(&self) -> Result<(Report, Option<Error>)> {
        let mut scanned = Scanned::default();
        let mut process = match &self.core {
            Some(path) => self.of_core(path, &mut scanned)?,
            None => self.of_process(self.pid.get().unwrap_or_default(), &mut scanned)?,
        };
        scanned.annotate(&mut process);
        Ok((Report::new(vec![process]), scanned.failure))
    }

    fn of_services(&self, selectors: Vec<Selector>) -> Result<(Report, Option<Error>)> {
        // A step of a trace has two censuses.
        let options = Options { interval: 2 * self.interval(), ..Options::default() };
        let length = self.duration.map_or(Length::Once, |it| Length::For(Some(it)));
        Plan {
            selectors,
            options,
            has_probes: false,
            length,
            min_age: Duration::ZERO,
            scan: &self.scan,
        }
        .run()
    }

    fn interval(&self) -> Duration {
        let usual = self.duration.unwrap_or_default() / INTERVALS.0;
        self.interval.unwrap_or(usual.clamp(INTERVALS.1, INTERVALS.2))
    }

    fn of_core(&self, path: &Path, scanned: &mut Scanned) -> Result<model::Process> {
        let dump = Dump::open(path)?;
        let mut files = dump.files(self.root.as_deref().unwrap_or(Path::new("/")))?;
        scanned.warnings = files.warnings;
        if let Some((images, options)) = Arc::get_mut(&mut files.images).zip(self.scan.options()) {
            scanned.warnings.extend(scan::fetch_debug_files(images, &options)?);
        }
        let losses = scanned.take(&self.scan, |options, progress| {
            Scan::of_dump(&dump, files.images.clone(), options, progress)
        });
        let mut process = census::of_dump(&dump, files.images, losses)?;
        process.core_file = Some(path.to_string_lossy().into_owned());
        self.add_contents(&mut process, &dump);
        Ok(process)
    }

    fn of_process(&self, pid: u32, scanned: &mut Scanned) -> Result<model::Process> {
        let target = Process::open(pid)?;
        let mut watcher = Watcher::new(target, &Allowance::foreground(), self.interval())?;
        let mut ended = self.duration.map(|duration| watch(&mut watcher, duration)).transpose()?;
        if let Err(error) = watcher.take(census::for_report()) {
            // The earlier censuses still make a report.
            ended = watcher.ended().or(ended);
            if watcher.latest().get().latest().is_none() {
                return Err(error);
            }
        }
        let losses = scanned.take(&self.scan, |options, progress| {
            // The PID may be another program's by now.
            watcher.target().memory().check()?;
            scan::run(&Untraced(pid), options, progress)
        });
        let mut process = model::Process { ended, ..watcher.report(losses) };
        self.add_contents(&mut process, watcher.target().memory());
        Ok(process)
    }

    fn add_contents(&self, process: &mut model::Process, space: &dyn AddressSpace) {
        if let Some((heap, most)) = process.heap.as_mut().zip(self.contents) {
            let failure = show_contents(heap, space, most).err();
            process.warnings.extend(failure.map(|error| format!("no contents are shown: {error}")));
        }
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
