//! The options that choose which sites a report shows, and which findings fail a run.

use std::time::Duration;

use anyhow::Result;

use crate::{model::Report, units};

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Count only blocks at least this old
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    pub min_age: Option<Duration>,
}

/// The filters, with their files read.
pub struct Filters {}

impl FilterArgs {
    /// Reads what the options name, so that a mistake shows before any tracing.
    pub fn load(&self) -> Result<Filters> {
        Ok(Filters {})
    }
}

impl Filters {
    /// Filters a report in place. Returns whether `--fail-on` tripped.
    pub fn apply(&self, _report: &mut Report) -> Result<bool> {
        Ok(false)
    }
}
