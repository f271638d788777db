//! `memleak scan` and `memleak inspect`.

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::SocketArgs;
use crate::{
    cli::{
        filter_args::FilterArgs,
        output_args::OutputArgs,
        scan_args::{ExportFile, ProgressLine, ScanFlags},
    },
    scan::{Inspection, MOST_CONTENTS, Query},
    serve::{
        client::{Client, Event},
        protocol::Request,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak scan 4242
  memleak scan 4242 --pause --graph holders.dot
  memleak scan 4242 --weak subscribers")]
pub struct Scan {
    /// A process that the daemon traces
    pid: u32,
    #[command(flatten)]
    flags: ScanFlags,
    #[command(flatten)]
    socket: SocketArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak inspect 4242 0x55d0c0de12a0
  memleak inspect 4242 0x55d0c0de12a0 --contents=64")]
pub struct Inspect {
    /// A process that the daemon traces
    pid: u32,
    #[command(flatten)]
    block: InspectArgs,
    #[command(flatten)]
    socket: SocketArgs,
}

impl Scan {
    pub fn run(self) -> Result<ExitCode> {
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        let mut files = self.flags.open()?;
        let request = Request::Scan {
            pid: self.pid,
            options: self.flags.options(),
            exports: files.iter().map(|file| file.kind).collect(),
            min_age: self.filters.min_age.unwrap_or_default(),
        };
        let report = call(&self.socket.client(), &request, &mut files)?;
        files.into_iter().try_for_each(ExportFile::finish)?;
        Ok(filters.finish(report, output)?.unwrap_or_default())
    }
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let request = Request::Inspect { pid: self.pid, query: self.block.query() };
        self.block.print(&call(&self.socket.client(), &request, &mut [])?)
    }
}

fn call<T: DeserializeOwned>(
    client: &Client,
    request: &Request,
    files: &mut [ExportFile],
) -> Result<T> {
    let mut line = ProgressLine::default();
    client.call_with(request, &mut |event| {
        match event {
            Event::Progress(progress) => line.show(progress),
            Event::Export(kind, text) => {
                let mut wanted = files.iter_mut().filter(|file| file.kind == kind);
                wanted.try_for_each(|file| file.write_all(text.as_bytes()))?;
            }
        }
        Ok(())
    })
}

#[derive(clap::Args)]
struct InspectArgs {
    /// Any address in the block: 0x and hexadecimal digits, or decimal
    #[arg(value_parser = parse_address)]
    address: u64,
    /// Also show the block's first bytes, which may be secrets [default: 256]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "256")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_CONTENTS as i64))]
    contents: Option<u32>,
    #[command(flatten)]
    format: super::Format,
}

impl InspectArgs {
    fn query(&self) -> Query {
        Query { address: self.address, contents: self.contents }
    }

    fn print(&self, inspection: &Inspection) -> Result<()> {
        self.format.print(inspection, || crate::report::holders::inspection(inspection))
    }
}

fn parse_address(text: &str) -> Result<u64, String> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .map_err(|_| "expected an address, such as 0x55d0c0de12a0".to_owned())
}
