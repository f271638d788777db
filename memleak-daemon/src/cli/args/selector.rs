//! The options that choose a service's processes, for `trace` and `heap`.

use anyhow::{Context, Result};
use regex::Regex;

use crate::{serve::settings::value, service::Selector, target::Process, watch::Identity};

pub const SELECTORS: [&str; 4] = ["name", "cgroup", "unit", "tree"];

#[derive(clap::Args)]
pub struct SelectorArgs {
    /// The processes whose name matches, now and as they appear; repeatable
    #[arg(long, help_heading = "Services", value_name = "REGEX", value_parser = value::name)]
    name: Vec<Regex>,
    /// Those in or below this cgroup; repeatable
    #[arg(long, help_heading = "Services", value_name = "PATH", value_parser = value::cgroup)]
    cgroup: Vec<String>,
    /// Those of this systemd unit; repeatable
    #[arg(long, help_heading = "Services", value_name = "NAME", value_parser = value::unit)]
    unit: Vec<String>,
    /// This process and its descendants; repeatable
    #[arg(long, help_heading = "Services", value_name = "PID", value_parser = value::pid)]
    tree: Vec<u32>,
}

impl SelectorArgs {
    /// One for each service.
    pub fn selectors(&self) -> Result<Vec<Selector>> {
        let tree = |&pid: &u32| {
            Process::open(pid)?;
            Identity::of(pid)
                .map(Selector::Tree)
                .with_context(|| format!("process {pid} has exited"))
        };
        let names = self.name.iter().cloned().map(Selector::Name);
        let cgroups = self.cgroup.iter().cloned().map(Selector::Cgroup);
        let units = self.unit.iter().cloned().map(Selector::Unit);
        names.chain(cgroups).chain(units).map(Ok).chain(self.tree.iter().map(tree)).collect()
    }
}
