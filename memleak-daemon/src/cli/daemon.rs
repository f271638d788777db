//! `memleak daemon`.

use std::{io::Write, path::PathBuf};

use anyhow::Result;

use super::args::{
    flags::Flags,
    pid::{PidArgs, SPELLINGS, several},
    tracing::TracingArgs,
};
use crate::serve::{
    self, log,
    settings::{Config, Settings},
};

#[derive(clap::Args)]
#[command(mut_arg(SPELLINGS[0], |arg| several(arg).help("Trace these processes, as with --pid").help_heading(None)))]
#[command(after_help = "\
With no selector and no --auto, the daemon only watches, until `memleak attach`.

Examples:
  memleak daemon --auto                      Trace whichever process keeps growing
  memleak daemon --name '^redis-server$'     Trace a service, across its restarts
  memleak daemon --config memleak.toml --check")]
pub struct Args {
    /// Read settings from this TOML file; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the settings that would be used, and exit
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    settings: Flags<Settings>,
    #[command(flatten)]
    tracing: TracingArgs,
    #[command(flatten)]
    pid: PidArgs<false>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let tracing = self.tracing.checked();
        let file = self.config.as_deref().map_or(Ok(Config::default()), Config::read)?;
        let config = file.overridden(self.settings.given(), self.pid.all, &tracing);
        if self.check {
            return Ok(write!(std::io::stdout(), "{}", config.to_toml())?);
        }
        log::init(config.settings.log_level, config.settings.log_format);
        serve::run(config)
    }
}
