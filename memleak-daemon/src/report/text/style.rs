//! Colours, figures and tables, as the text reports write them.

pub use crate::units::{change, counted, rate};
use crate::{model::Verdict, units};

/// Appends a formatted line to a `String`.
macro_rules! say {
    ($out:expr) => { $out.push('\n') };
    ($out:expr, $($format:tt)+) => {{ $out.push_str(format!($($format)+).trim_end()); $out.push('\n') }};
}
pub(crate) use say;

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
}

impl Style {
    fn paint(self, code: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint("1", text)
    }

    pub fn dim(self, text: &str) -> String {
        self.paint("2", text)
    }

    pub fn warning(self, text: &str) -> String {
        format!("{} {}", self.paint("1;33", "warning:"), units::printable(text))
    }

    /// `text` in the verdict's colour.
    pub fn verdict(self, verdict: Verdict, text: &str) -> String {
        match verdict {
            Verdict::Leaking => self.paint("1;31", text),
            Verdict::Suspect => self.paint("33", text),
            Verdict::Stable | Verdict::Unknown => text.to_owned(),
        }
    }
}

pub fn size(bytes: u64) -> String {
    units::bytes(bytes as f64)
}

pub fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}%", 100.0 * part / whole) } else { "-".to_owned() }
}

/// Untrusted text, made safe and cut to `most` characters.
pub fn clipped(text: &str, most: usize) -> String {
    let text = units::printable(text);
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// Values at uneven times, drawn evenly in time and from zero.
pub fn sparkline(seconds: &[f64], values: &[u64]) -> Option<String> {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let peak =
        *values.iter().max().filter(|_| values.len() == seconds.len() && values.len() > 2)?;
    let (first, last, width) = (seconds[0], seconds[seconds.len() - 1], values.len().min(40));
    let bar = |column: usize| {
        let time = first + (last - first) * (column as f64 + 0.01) / (width - 1) as f64;
        let value = values[seconds.partition_point(|&at| at <= time).saturating_sub(1)];
        BARS[(value as f64 / peak.max(1) as f64 * 7.0).round() as usize]
    };
    Some((0..width).map(bar).collect())
}

/// Lines of aligned columns. A heading that starts with `<` aligns its column to the left.
pub fn table(headings: &[&str], rows: &[Vec<String>]) -> Vec<String> {
    let titles: Vec<_> =
        headings.iter().map(|title| title.trim_start_matches('<').to_owned()).collect();
    let all = || std::iter::once(&titles).chain(rows);
    let width = |column: usize| all().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(headings).zip(&widths).map(|((cell, heading), &width)| {
            if heading.starts_with('<') {
                format!("{cell:<width$}")
            } else {
                format!("{cell:>width$}")
            }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    all().map(line).collect()
}
