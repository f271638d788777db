//! `memleak heap`.

use std::{
    process::ExitCode,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;

use super::{
    args::{filter::FilterArgs, output::OutputArgs},
    exit::misuse,
};
use crate::{
    census::Taker,
    heap::{Wanted, show_contents},
    memory::{Watch, read_resident},
    model::{self, Report},
    target::{self, Process},
};

#[derive(clap::Args)]
#[command(after_help = "\
It reads the allocator's own records, so it sees blocks of any age. The process is neither stopped \
nor probed, and your own needs no privileges.

Examples:
  memleak heap 4242                What its heap holds
  memleak heap 4242 --contents     The same, with a few blocks of each nameless type")]
pub struct Args {
    /// The process
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pid: u32,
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

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if self.filters.is_gate() || self.filters.min_age.is_some() {
            misuse("one census shows no growth and no ages, which --fail-on and --min-age need");
        }
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        let target = Process::open(self.pid)?;
        let (started_at, start) = (SystemTime::now(), Instant::now());
        let wanted = Wanted { referrers: true, blocks: false };
        let census = Taker::default().take(target.memory(), wanted)?;
        let mut process = model::Process {
            pid: self.pid,
            comm: target.comm().unwrap_or_default(),
            executable: target::executable(&target.task()),
            started_at: started_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
            duration_seconds: start.elapsed().as_secs_f64(),
            census_only: true,
            heap: census.describe(),
            warnings: census.warnings(),
            ..model::Process::default()
        };
        if let Some(heap) = &mut process.heap {
            heap.census_seconds = process.duration_seconds;
            process.allocators = heap.allocators.iter().map(|it| it.name.clone()).collect();
            (process.live_bytes, process.live_objects) = (heap.used_bytes, heap.used_objects);
            self.contents.map(|most| show_contents(heap, target.memory(), most)).transpose()?;
        }
        let mut watch = Watch::default();
        if let Ok(Some(resident)) = read_resident(&target.task()) {
            watch.sample(&target.task(), 0, true, resident);
        }
        watch.annotate(&mut process);
        Ok(filters.finish(Report::new(vec![process]), output)?.unwrap_or(ExitCode::SUCCESS))
    }
}
