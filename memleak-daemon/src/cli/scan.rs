//! `memleak scan`.

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::args::{
    filter::FilterArgs,
    output::OutputArgs,
    pid::PidArgs,
    progress::ProgressLine,
    scan::{ExportFile, ScanFlags},
    socket::SocketArgs,
};
use crate::serve::{
    client::{Client, Event},
    protocol::Request,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  memleak scan 4242
  memleak scan 4242 --pause --graph holders.dot
  memleak scan 4242 --weak subscribers")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<true>,
    #[command(flatten)]
    flags: ScanFlags,
    #[command(flatten)]
    socket: SocketArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        self.filters.full |= self.flags.has_weak();
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        let mut files = self.flags.open()?;
        let request = Request::Scan {
            pid: self.pid.get(),
            options: self.flags.options(),
            exports: files.iter().map(|file| file.kind).collect(),
            min_age: self.filters.min_age.unwrap_or_default(),
        };
        let report = call(&self.socket.client(), &request, &mut files)?;
        files.into_iter().try_for_each(ExportFile::finish)?;
        Ok(filters.finish(report, output)?.unwrap_or_default())
    }
}

/// Makes a request that scans, shows its progress, and writes its exports.
pub fn call<T: DeserializeOwned>(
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
