//! The options that steer a scan, for `trace --scan`, `scan` and `inspect`.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};

use crate::{
    report::{self, destination::Destination},
    scan::{self, Export, Inspection, Progress, Query},
};

#[derive(clap::Args)]
pub struct ScanArgs {}

#[derive(clap::Args)]
pub struct ScanFlags {
    /// Stop the process while its memory is read, for a consistent scan that sees registers
    #[arg(long)]
    pause: bool,
    /// Do not count this global as a holder, to see what it alone keeps alive [repeatable]
    #[arg(long, value_name = "SYMBOL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    weak: Vec<String>,
    /// Write the graph of which sites point to which, for Graphviz
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Write each block's address, size, site and references, as JSON Lines
    #[arg(long, value_name = "FILE")]
    heap_dump: Option<PathBuf>,
}

impl ScanFlags {
    pub fn options(&self) -> scan::Options {
        scan::Options { pause: self.pause, weak: self.weak.clone() }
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

fn unwritable(path: &Path, error: &io::Error) -> anyhow::Error {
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

#[derive(clap::Args)]
pub struct InspectArgs {
    /// Any address in the block: 0x and hexadecimal digits, or decimal
    #[arg(value_parser = parse_address)]
    address: u64,
    /// Also show the block's first bytes, which may be secrets [default: 256]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "256")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=scan::MOST_CONTENTS as i64))]
    contents: Option<u32>,
    /// How to print it
    #[arg(long, value_parser = ["text", "json"], default_value = "text")]
    format: String,
}

impl InspectArgs {
    pub fn query(&self) -> Query {
        Query { address: self.address, contents: self.contents }
    }

    pub fn print(&self, inspection: &Inspection) -> Result<()> {
        let text = match &*self.format {
            "json" => report::json(inspection)?,
            _ => report::holders::inspection(inspection),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

fn parse_address(text: &str) -> Result<u64, String> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .map_err(|_| "expected an address, such as 0x55d0c0de12a0".to_owned())
}

/// Shows progress on standard error: in place on a terminal, and else a line each second.
#[derive(Default)]
pub struct ProgressLine {
    last: Option<Instant>,
}

impl ProgressLine {
    pub fn show(&mut self, progress: Progress) {
        let mut stderr = io::stderr();
        if stderr.is_terminal() {
            let _ = write!(stderr, "\r{progress}\x1b[K");
        } else if self.last.is_none_or(|last| last.elapsed() >= Duration::from_secs(1)) {
            let _ = writeln!(stderr, "{progress}");
        } else {
            return;
        }
        self.last = Some(Instant::now());
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.last.is_some() && io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
