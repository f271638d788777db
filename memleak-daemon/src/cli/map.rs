//! `memleak map`.

use std::process::ExitCode;

use anyhow::Result;

use super::args::{
    output::{Output, OutputArgs},
    pid::PidArgs,
};
use crate::{
    census, memory,
    model::memory::MemoryMap,
    report::{self, Format},
};

#[derive(clap::Args)]
#[command(mut_arg("format", |format| format.help("The format: text or json").hide_possible_values(true)))]
#[command(after_help = "\
Reserved is address space; committed is the part of it that allows access; resident is the part of \
that in RAM.

Examples:
  memleak map 4242
  memleak map 4242 --format json --output before.json     Save it, for memleak diff")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<true>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let output = self.output.open()?;
        let map = memory::read_map(self.pid.get())?;
        write(&MemoryMap { runtime: census::runtime_of(map.pid), ..map }, output)
    }
}

pub fn write(map: &MemoryMap, output: Output) -> Result<ExitCode> {
    let text = match output.format() {
        Format::Text => report::text::memory::render_map(map, output.colour()),
        Format::Json => report::json(map)?,
        _ => {
            drop(output);
            crate::cli::exit::misuse("a map has no stacks; use --format text or json")
        }
    };
    output.write_bytes(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
