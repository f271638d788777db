//! `memleak daemon`.

mod config;

use std::{io::Write, path::PathBuf, time::Duration};

use anyhow::Result;
use regex::Regex;

use self::config::{Config, value};
use crate::{
    cli::args::tracing::TracingArgs,
    serve::{self, log},
};

#[derive(clap::Args)]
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
    /// Where to serve HTTP; port 0 picks one [default: 127.0.0.1:19470]
    #[arg(long = "web.listen-address", value_name = "HOST:PORT", value_parser = value::address)]
    listen_address: Option<String>,
    /// The control socket [default for root: /run/memleak/memleak.sock]
    #[arg(long, value_name = "PATH", env = "MEMLEAK_SOCKET")]
    socket: Option<PathBuf>,
    /// Where to save reports [default for root: /var/lib/memleak]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// One step of the trend [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = value::period)]
    interval: Option<Duration>,
    /// The least severe messages to log [default: info]
    #[arg(long = "log.level", value_name = "LEVEL")]
    log_level: Option<log::Level>,
    /// The log's format [default: text]
    #[arg(long = "log.format", value_name = "FORMAT")]
    log_format: Option<log::Format>,
    #[command(flatten)]
    tracing: TracingArgs,
    #[command(flatten)]
    select: SelectArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to trace")]
struct SelectArgs {
    /// Trace this process; repeatable
    #[arg(long, short, value_delimiter = ',', value_parser = value::pid)]
    pid: Vec<u32>,
    /// Trace processes whose name matches, now and as they appear; repeatable
    #[arg(long, value_name = "REGEX", value_parser = value::name)]
    name: Vec<Regex>,
    /// Trace processes in or below this cgroup, now and as they appear; repeatable
    #[arg(long, value_name = "PATH", value_parser = value::cgroup)]
    cgroup: Vec<String>,
    /// Trace whichever process keeps growing, until there is a verdict
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    auto: Option<bool>,
    /// Never pick processes whose name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = value::name)]
    exclude_name: Vec<Regex>,
    /// Never pick processes in or below this cgroup; repeatable
    #[arg(long, value_name = "PATH", value_parser = value::cgroup)]
    exclude_cgroup: Vec<String>,
    /// The most processes to trace at once [default: 64]
    #[arg(long, value_name = "N", value_parser = value::traced)]
    max_traced: Option<usize>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        self.tracing.exit_on_conflict();
        let check = self.check;
        let config = self.config()?;
        if check {
            return Ok(write!(std::io::stdout(), "{}", config.to_toml())?);
        }
        log::init(config.log_level, config.log_format);
        serve::run(config.settings)
    }

    fn config(self) -> Result<Config> {
        let mut config = self.config.as_deref().map_or(Ok(Config::default()), Config::read)?;
        let (settings, select) = (&mut config.settings, self.select);
        replace(&mut config.log_level, self.log_level);
        replace(&mut config.log_format, self.log_format);
        replace(&mut settings.listen_address, self.listen_address);
        replace(&mut settings.socket, self.socket.map(Some));
        replace(&mut settings.state.dir, self.state_dir.map(Some));
        replace(&mut settings.tracing.interval, self.interval);
        settings.tracing = self.tracing.over(settings.tracing.clone());
        replace(&mut settings.auto.enabled, select.auto);
        replace(&mut settings.max_traced, select.max_traced);
        let selection = &mut settings.selection;
        // The selectors are one setting: `--pid 42` doesn't also trace the file's names.
        if !(select.pid.is_empty() && select.name.is_empty() && select.cgroup.is_empty()) {
            selection.pids = select.pid;
            (selection.include.names, selection.include.cgroups) = (select.name, select.cgroup);
        }
        // Exclusions add up, so that a flag never exposes what the file protects.
        selection.exclude.names.extend(select.exclude_name);
        selection.exclude.cgroups.extend(select.exclude_cgroup);
        Ok(config)
    }
}

fn replace<T>(setting: &mut T, flag: Option<T>) {
    if let Some(flag) = flag {
        *setting = flag;
    }
}
