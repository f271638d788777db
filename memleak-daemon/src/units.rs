//! Sizes, durations, ratios and untrusted text, as people write and read them.

use std::{borrow::Cow, time::Duration};

/// `1536.0` as `1.5 KiB`.
pub fn bytes(count: f64) -> String {
    let mut value = count;
    for unit in ["B", "KiB", "MiB", "GiB", "TiB"] {
        if value.abs() < 1024.0 {
            let decimals = usize::from(unit != "B");
            return format!("{value:.decimals$} {unit}");
        }
        value /= 1024.0;
    }
    format!("{value:.1} PiB")
}

/// A change in bytes, with its sign.
pub fn change(bytes: f64) -> String {
    match bytes {
        0.0 => "0 B".to_owned(),
        _ => format!("{}{}", if bytes > 0.0 { '+' } else { '-' }, small(bytes.abs())),
    }
}

/// Rates can be a fraction of a byte.
fn small(bytes: f64) -> String {
    if bytes < 10.0 && bytes.fract() != 0.0 { format!("{bytes:.2} B") } else { self::bytes(bytes) }
}

/// `+1.5 KiB/s ± 12 B/s`.
pub fn rate(bytes_per_second: f64, uncertainty: Option<f64>) -> String {
    let uncertainty = uncertainty.filter(|&error| error >= 0.005);
    let error = uncertainty.map(|error| format!(" ± {}/s", small(error))).unwrap_or_default();
    format!("{}/s{error}", change(bytes_per_second))
}

/// `1 site`, `2 sites`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// The same, or `at least +1.5 KiB/s`.
pub fn growth(bytes_per_second: f64, uncertainty: Option<f64>, at_least: bool) -> String {
    match at_least {
        true if bytes_per_second < 0.5 => "an unknown rate".to_owned(),
        true => format!("at least {}", rate(bytes_per_second, None)),
        false => rate(bytes_per_second, uncertainty),
    }
}

/// Whether the environment allows colour on a terminal.
pub fn colour_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether a character could steer a terminal or reorder a line.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that [`steers`] is true of.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.chars().map(spell).collect())
}

/// Parses `512KiB`, `512k`, `1.5 MB` or a count of bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1u64),
        "k" | "ki" | "kib" => Some(1 << 10),
        "m" | "mi" | "mib" => Some(1 << 20),
        "g" | "gi" | "gib" => Some(1 << 30),
        "kb" => Some(1_000),
        "mb" => Some(1_000_000),
        "gb" => Some(1_000_000_000),
        _ => None,
    };
    let size = number.trim().parse::<f64>().ok().zip(scale).map(|(n, scale)| n * scale as f64);
    size.filter(|size| (0.0..1e18).contains(size))
        .map(|size| size as u64)
        .ok_or_else(|| "expected a size, such as 4096, 512KiB or 1.5GB".to_owned())
}

/// Parses `30s`, `1h 30m`, `250ms` or a count of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let seconds = text.parse().ok().and_then(|s| Duration::try_from_secs_f64(s).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .filter(|duration| duration.as_secs() < 100 * 365 * 86_400)
        .ok_or_else(|| "expected a duration, such as 500ms, 30s or 1h30m".to_owned())
}

/// Parses `2%` or `0.02`.
pub fn parse_ratio(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let ratio = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
        None => text.parse(),
    };
    ratio
        .ok()
        .filter(|ratio| (0.0..=1.0).contains(ratio))
        .ok_or_else(|| "expected a share from 0 to 1, such as 2% or 0.02".to_owned())
}
