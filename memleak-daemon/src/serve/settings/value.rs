//! Parsers for the values that the flags and the config file share.

use std::{path::PathBuf, time::Duration};

use clap::ValueEnum;
use memleak_common::MAX_DEPTH;
use regex::Regex;

use crate::units;

/// The tracer's own limit.
const MAX_TRACED: usize = crate::probe::OWN_SLOT as usize;

pub fn sample_interval(text: &str) -> Result<u64, String> {
    let bytes = Some(units::parse_size(text)?).filter(|bytes| (1..=1 << 31).contains(bytes));
    bytes.ok_or_else(|| {
        "expected a size from 1 byte to 2GiB; to record everything, use --exact".to_owned()
    })
}

pub fn depth(text: &str) -> Result<u32, String> {
    let depth = text.trim().parse().ok().filter(|depth| (1..=MAX_DEPTH as u32).contains(depth));
    depth.ok_or_else(|| format!("expected a number of frames from 1 to {MAX_DEPTH}"))
}

pub fn period(text: &str) -> Result<Duration, String> {
    let period = units::parse_duration(text)?;
    let range = Duration::from_millis(10)..=Duration::from_secs(86_400);
    range.contains(&period).then_some(period).ok_or("expected from 10ms to 1day".to_owned())
}

pub fn switch(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "expected true or false".to_owned())
}

pub fn path(text: &str) -> Result<PathBuf, String> {
    let path = Some(PathBuf::from(text)).filter(|path| !text.is_empty() && !path.starts_with("~"));
    path.ok_or_else(|| "expected a path, without `~`".to_owned())
}

pub fn choice<T: ValueEnum>(text: &str) -> Result<T, String> {
    let names: Vec<_> = T::value_variants().iter().map(name_of).collect();
    T::from_str(text.trim(), true).map_err(|_| format!("expected {}", names.join(", or ")))
}

pub(super) fn name_of(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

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

pub fn wrapper(text: &str) -> Result<String, String> {
    if Regex::new(text).map_err(|error| error.to_string())?.is_match("") {
        return Err("expected a pattern that not every function matches, such as `^pool_`".into());
    }
    Ok(text.to_owned())
}

pub fn cgroup(text: &str) -> Result<String, String> {
    let path = Some(text.trim().to_owned()).filter(|path| !path.is_empty());
    path.ok_or_else(|| "expected a cgroup's path, such as /system.slice/nginx.service".to_owned())
}

/// As systemctl reads it: with no suffix, it is a service.
pub fn unit(text: &str) -> Result<String, String> {
    let name = Some(text.trim()).filter(|name| !name.is_empty() && !name.contains('/'));
    let name =
        name.ok_or_else(|| "expected a systemd unit's name, such as nginx.service".to_owned())?;
    let has_suffix = [".service", ".scope", ".slice"].iter().any(|suffix| name.ends_with(suffix));
    Ok(format!("{name}{}", if has_suffix { "" } else { ".service" }))
}

pub fn address(text: &str) -> Result<String, String> {
    let text = text.trim();
    let valid = |(host, port): (&str, &str)| !host.contains('/') && port.parse::<u16>().is_ok();
    let address = text.rsplit_once(':').is_some_and(valid).then(|| text.to_owned());
    address.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:19470".to_owned())
}
