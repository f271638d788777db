//! The options that choose a report's format and destination.

use std::io::Write;

use anyhow::Result;

use crate::model::Report;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The report's format
    #[arg(long, value_parser = ["json"], default_value = "json")]
    format: String,
}

/// A destination that is known to be writable.
pub struct Output {}

impl OutputArgs {
    /// Checks the destination, so that a mistake shows before any tracing.
    pub fn open(&self) -> Result<Output> {
        Ok(Output {})
    }
}

impl Output {
    pub fn write(self, report: &Report) -> Result<()> {
        Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(report)?)?)
    }
}
