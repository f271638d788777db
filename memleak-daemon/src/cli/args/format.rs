//! The choice between text and JSON, for results that aren't reports.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

#[derive(clap::Args)]
pub struct FormatArgs {
    /// The result's format
    #[arg(long, value_parser = ["text", "json"], default_value = "text")]
    format: String,
}

impl FormatArgs {
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let result = if self.format == "json" { crate::report::json(value)? } else { text() };
        Ok(writeln!(std::io::stdout(), "{}", result.trim_end())?)
    }
}
