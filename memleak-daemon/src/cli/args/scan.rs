//! The options that steer a scan, for `trace --scan`, `heap --scan`, `scan` and `inspect`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Error, Result, anyhow, ensure};

use super::progress::ProgressLine;
use crate::{
    model::Process,
    report::destination::Destination,
    scan::{self, Export, Findings, Progress, Scan, Thread, Unpausable},
    session::Session,
    target::space::Gone,
    verdict::{self, Losses},
};

#[derive(Clone, clap::Args)]
#[command(group = clap::ArgGroup::new("scanning").multiple(true).requires("scan")
    .args(["pause", "weak", "graph", "heap_dump"]))]
pub struct ScanArgs {
    /// Scan for lost blocks and for holders before detaching, or as the command exits
    #[arg(long)]
    scan: bool,
    #[command(flatten)]
    flags: ScanFlags,
}

impl ScanArgs {
    pub fn wanted(&self) -> bool {
        self.scan
    }

    pub fn has_weak(&self) -> bool {
        self.flags.has_weak()
    }

    /// Has the scan look for debug files in these folders too.
    pub fn use_folders(&mut self, folders: &[PathBuf]) {
        self.flags.debug_dirs = folders.to_vec();
    }

    /// `None` unless a scan is wanted.
    pub fn options(&self) -> Option<scan::Options> {
        self.scan.then(|| self.flags.options())
    }

    /// Finds before any tracing what would fail after it.
    pub fn check(&self) -> Result<()> {
        self.flags.open().map(drop)
    }

    /// Whether there are exports, which have room for only one process.
    pub fn exports(&self) -> bool {
        self.flags.graph.is_some() || self.flags.heap_dump.is_some()
    }

    /// The scan of one process of several. Only the first has the exports.
    pub fn for_process(&self, first: bool) -> Self {
        let mut scan = self.clone();
        if !first {
            (scan.flags.graph, scan.flags.heap_dump) = (None, None);
        }
        scan
    }

    /// Scans, and gives the session the findings. `exit` is the threads of a process that is held
    /// as it exits. A trace cannot be repeated, so what goes wrong is also noted in its report.
    pub fn run(&self, session: &Session, exit: Option<&[Thread]>) -> Result<()> {
        // Each process of a job is scanned as it exits, and quick scans must not bury the job's output.
        let (began, quiet) = (Instant::now(), Duration::from_secs(exit.is_some().into()));
        let take = |options: &_, progress: &mut dyn FnMut(_)| {
            Scan::new(session, options, exit, &mut |at| {
                if began.elapsed() >= quiet {
                    progress(at);
                }
            })
        };
        self.run_with(
            take,
            |warning| session.warn(warning),
            |findings| session.set_findings(findings),
        )
    }

    /// Has `take` scan, gives `keep` the findings, and writes the exports.
    fn run_with(
        &self,
        take: impl Fn(&scan::Options, &mut dyn FnMut(Progress)) -> Result<Scan>,
        mut warn: impl FnMut(String),
        keep: impl FnOnce(Findings),
    ) -> Result<()> {
        let (mut options, mut line) = (self.flags.options(), ProgressLine::default());
        let mut scanned = take(&options, &mut |at| line.show(at));
        if let Some(Unpausable(why)) = scanned.as_ref().err().and_then(Error::downcast_ref) {
            warn(format!("scanned without --pause: {why}"));
            options.pause = false;
            scanned = take(&options, &mut |at| line.show(at));
        }
        match scanned {
            Ok(scan) => {
                keep(scan.findings().clone());
                self.flags.open()?.into_iter().try_for_each(|mut file| {
                    scan.export(file.kind, &mut file)?;
                    file.finish()
                })
            }
            Err(error) => {
                let message = format!("{error:#}");
                warn(format!("no scan: {}", message.lines().next().unwrap_or_default()));
                if error.is::<Gone>() && !self.exports() { Ok(()) } else { Err(error) }
            }
        }
    }
}

/// What a scan leaves for a report that no session keeps. The report is written even if it failed.
#[derive(Default)]
pub struct Scanned {
    pub findings: Option<Findings>,
    pub warnings: Vec<String>,
    pub failure: Option<Error>,
}

impl Scanned {
    /// Puts the findings and the warnings in a process that was judged with the scan's losses.
    pub fn annotate(&mut self, process: &mut Process) {
        process.warnings.append(&mut self.warnings);
        if let Some(findings) = &self.findings {
            findings.annotate(process);
            verdict::conclude(process);
        }
    }

    /// Scans, if that is wanted, and returns what each type has lost.
    pub fn take(
        &mut self,
        args: &ScanArgs,
        take: impl Fn(&scan::Options, &mut dyn FnMut(Progress)) -> Result<Scan>,
    ) -> Losses {
        if args.scan {
            let warn = |warning| self.warnings.push(warning);
            self.failure = args.run_with(take, warn, |found| self.findings = Some(found)).err();
        }
        self.findings.as_ref().map(Findings::type_losses).unwrap_or_default()
    }
}

#[derive(Clone, clap::Args)]
pub struct ScanFlags {
    /// Stop the process while its memory is read, for a consistent scan that sees registers
    #[arg(long)]
    pause: bool,
    /// Do not count this global as a holder, to see what it alone keeps alive; implies --full
    /// [repeatable]
    #[arg(long, value_name = "SYMBOL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    weak: Vec<String>,
    /// Write the graph of which sites point to which, for Graphviz
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Write each block's address, size, site and references, as JSON Lines
    #[arg(long, value_name = "FILE")]
    heap_dump: Option<PathBuf>,
    #[arg(skip)]
    debug_dirs: Vec<PathBuf>,
}

impl ScanFlags {
    pub fn has_weak(&self) -> bool {
        !self.weak.is_empty()
    }

    pub fn options(&self) -> scan::Options {
        scan::Options {
            pause: self.pause,
            weak: self.weak.clone(),
            debug_dirs: self.debug_dirs.clone(),
        }
    }

    /// Checks the exports' destinations, and changes none of them.
    pub fn open(&self) -> Result<Vec<ExportFile>> {
        ensure!(
            self.graph.is_none() || self.graph != self.heap_dump,
            "--graph and --heap-dump name the same file\nGive each its own."
        );
        let wanted = [(Export::Graph, &self.graph), (Export::Dump, &self.heap_dump)].into_iter();
        wanted.filter_map(|(kind, path)| Some(ExportFile::open(kind, path.as_ref()?))).collect()
    }
}

/// Gathers an export, so that a scan that fails leaves the file as it was.
pub struct ExportFile {
    pub kind: Export,
    path: PathBuf,
    destination: Destination,
    bytes: Vec<u8>,
}

impl ExportFile {
    fn open(kind: Export, path: &Path) -> Result<Self> {
        let stdout = path == Path::new("-");
        let destination = if stdout { Destination::stdout() } else { Destination::open(path) };
        let destination = destination.map_err(|error| unwritable(path, &error))?;
        Ok(Self { kind, path: path.to_owned(), destination, bytes: Vec::new() })
    }

    pub fn finish(self) -> Result<()> {
        self.destination.write(&self.bytes).map_err(|error| unwritable(&self.path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    anyhow!("cannot write to {}: {error}\nName a file that you can write.", path.display())
}

impl Write for ExportFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
