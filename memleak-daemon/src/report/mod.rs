//! Renders a report: a module per format.

pub mod destination;
pub mod diff;
pub mod filter;
#[cfg(test)]
mod fixture;
mod folded;
pub mod holders;
pub mod html;
pub mod load;
pub mod pprof;
pub mod suppress;
pub mod symbolize;
pub mod text;

use anyhow::Result;

use crate::model::{Mode, Process, Report};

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

/// The report in `format`. Only text has `colour`.
pub fn render(report: &Report, format: Format, colour: bool) -> Result<Vec<u8>> {
    Ok(match format {
        Format::Text => text::render(report, colour).into(),
        Format::Json => json(report)?.into(),
        Format::Pprof => pprof::encode(report, pprof::View::InUse)?,
        Format::Html => html::saved(report)?.into(),
        Format::Folded => folded::render(report).into(),
    })
}

/// One line of JSON. Characters that could steer a terminal are escaped, though JSON allows some.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(escape_in_json(serde_json::to_string(value)?, crate::units::steers) + "\n")
}

/// Spells characters as `\uXXXX`. They must be ones that JSON holds only inside strings.
fn escape_in_json(json: String, unwanted: impl Fn(char) -> bool) -> String {
    if !json.contains(&unwanted) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if unwanted(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Why a process's figures are not exact, for the formats that have no field to say so.
fn caveat(process: &Process) -> Option<String> {
    let estimated = (process.mode != Mode::Exact).then(|| format!("estimated: {}", process.mode));
    let lost = (process.lost_events > 0).then(|| format!("lost events: {}", process.lost_events));
    let parts: Vec<_> = estimated.into_iter().chain(lost).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_cannot_steer_a_terminal_and_reads_back_the_same() {
        let comm = "a\u{1b}[2J\u{9b}2J\u{202e}\\\u{7f}é".to_owned();
        let report = Report::new(vec![Process { comm, ..Process::default() }]);
        let text = json(&report).unwrap();
        assert_eq!(crate::units::printable(text.trim_end()), text.trim_end());
        assert_eq!(serde_json::from_str::<Report>(&text).unwrap(), report);
    }
}
