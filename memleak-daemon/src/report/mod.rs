//! Renders a report: a module per format.

pub mod audit;
mod caveat;
pub mod destination;
pub mod diff;
pub mod filter;
pub mod findings;
#[cfg(test)]
pub(crate) mod fixture;
mod folded;
pub mod gate;
pub mod holders;
pub mod html;
mod json;
pub mod load;
pub mod pprof;
mod stacks;
pub mod suppress;
pub mod symbolize;
pub mod text;

use anyhow::Result;
pub use json::json;

use crate::model::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For reading in a terminal
    Text,
    /// Everything; `memleak show` and `memleak diff` read it back
    Json,
    /// A gzipped heap profile, for `go tool pprof`
    Pprof,
    /// Live bytes by stack, for flame graph tools
    Folded,
    /// One page for a browser, which needs no network
    Html,
}

/// The report in `format`. Only text has a `form`.
pub fn render(report: &Report, format: Format, form: text::Form) -> Result<Vec<u8>> {
    Ok(match format {
        Format::Text => text::render(report, form).into(),
        Format::Json => json(report)?.into(),
        Format::Pprof => pprof::encode(report, pprof::View::InUse)?,
        Format::Html => html::saved(report)?.into(),
        Format::Folded => folded::render(report).into(),
    })
}
