//! Parsers for the values that the flags and the config file share.

use regex::Regex;

pub use crate::cli::args::tracing::parse_interval as period;
use crate::units;

/// The tracer's own limit.
const MAX_TRACED: usize = crate::probe::OWN_SLOT as usize;

pub fn traced(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_TRACED).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_TRACED}"))
}

pub fn count(text: &str) -> Result<usize, String> {
    text.trim().parse().map_err(|_| "expected a whole number, 0 or more".to_owned())
}

pub fn pid(text: &str) -> Result<u32, String> {
    let pid = text.trim().parse().ok().filter(|pid| *pid > 0);
    pid.ok_or_else(|| "expected a process id".to_owned())
}

pub fn state_size(text: &str) -> Result<u64, String> {
    let size = Some(units::parse_size(text)?).filter(|size| *size >= 64 << 10);
    size.ok_or_else(|| "expected at least 64KiB".to_owned())
}

/// An empty pattern, as from an unset variable, would select every process on the machine.
pub fn name(text: &str) -> Result<Regex, String> {
    if text.trim().is_empty() {
        return Err("expected a regular expression; `.` matches every process".to_owned());
    }
    Regex::new(text).map_err(|error| error.to_string())
}

pub fn cgroup(text: &str) -> Result<String, String> {
    let path = Some(text.trim().to_owned()).filter(|path| !path.is_empty());
    path.ok_or_else(|| "expected a cgroup's path, such as /system.slice/nginx.service".to_owned())
}

pub fn address(text: &str) -> Result<String, String> {
    let text = text.trim();
    let valid = |(host, port): (&str, &str)| !host.contains('/') && port.parse::<u16>().is_ok();
    let address = text.rsplit_once(':').is_some_and(valid).then(|| text.to_owned());
    address.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:19470".to_owned())
}
