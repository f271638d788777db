//! Reads the daemon's TOML file. An error gives the line and the key.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::ArgMatches;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::{Settings, Table, Tracing, table::Given};
use crate::{report::load, session::Options};

/// In the order that they are printed.
const TABLES: [&str; 7] = ["web", "select", "auto", "tracing", "state", "metrics", "log"];

#[derive(Default)]
pub struct Config {
    pub settings: Settings,
    tracing: Options,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path)?;
        Self::parse(&load::text(path)?, absolute.parent().unwrap_or(&absolute))
            .with_context(|| format!("cannot use {}", path.display()))
    }

    pub(super) fn parse(text: &str, base: &Path) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line =
            |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        let document = DeTable::parse(&text).map_err(|error| {
            let number = line(error.span().map_or(0, |span| span.start));
            let source: String =
                text.lines().nth(number - 1).unwrap_or("").chars().take(80).collect();
            let pasted = source.chars().find(|c| !c.is_ascii() && !c.is_alphanumeric());
            let hint =
                pasted.map(|c| format!("; U+{:04X} is not a plain space or quote", c as u32));
            anyhow!(
                "line {number}, `{}`: {}{}",
                source.trim(),
                error.message(),
                hint.unwrap_or_default()
            )
        })?;

        let mut entries = Vec::new();
        for (key, value) in document.get_ref() {
            match value.get_ref() {
                DeValue::Table(table) if TABLES.contains(&&**key.get_ref()) => {
                    let each = table.iter().map(|(inner, value)| {
                        (inner.span().start, format!("{key}.{inner}"), value.get_ref())
                    });
                    entries.extend(each);
                }
                value => entries.push((key.span().start, key.to_string(), value)),
            }
        }
        entries.sort_by_key(|(offset, ..)| *offset);

        let (mut settings, mut tracing) = Default::default();
        for (offset, key, value) in entries {
            let values = match value {
                DeValue::Array(items) => items.iter().map(|item| scalar(item.get_ref())).collect(),
                value => scalar(value).map(|value| vec![value]),
            };
            values
                .map(|values| Given { values, is_list: value.is_array(), base })
                .ok_or_else(|| {
                    format!("no such table or value; the tables are {}", TABLES.join(", "))
                })
                .and_then(|given| set(&mut settings, &mut tracing, &key, &given))
                .map_err(|error| anyhow!("line {}, key `{key}`: {error}", line(offset)))?;
        }
        Ok(Self { settings, tracing: tracing.over(Options::default()) })
    }

    /// Changed by the flags that were given, and by the `pids`, however those were spelt.
    pub fn overridden(self, flags: &ArgMatches, pids: Vec<u32>, tracing: &Tracing) -> Self {
        let (mut settings, given) = (self.settings, Settings::default().with_flags(flags));
        // The selectors are one setting: `--pid 42` doesn't also trace the file's names.
        // Exclusions add up, so that a flag never exposes what the file protects.
        let Settings { names, cgroups, units, trees, .. } = given;
        if pids.len() + names.len() + cgroups.len() + units.len() + trees.len() > 0 {
            (settings.pids, settings.names, settings.cgroups) = Default::default();
            (settings.units, settings.trees) = Default::default();
        }
        let mut settings = settings.with_flags(flags);
        if !pids.is_empty() {
            settings.pids = pids;
        }
        Self { settings, tracing: tracing.over(self.tracing) }
    }

    /// How the daemon traces, unless it is told otherwise.
    pub fn options(&self) -> Options {
        Options { interval: self.settings.interval, ..self.tracing.clone() }
    }

    pub(super) fn values(&self) -> Vec<(&'static str, Value)> {
        let mut values = [self.settings.values(), Tracing::of(&self.tracing).values()].concat();
        values.sort_by_key(|(key, _)| TABLES.iter().position(|table| key.starts_with(table)));
        values
    }

    /// As a config file that gives the same settings.
    pub fn to_toml(&self) -> String {
        let set = self.values().into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| format!("{key} = {value}\n")).collect()
    }
}

fn set(
    settings: &mut Settings,
    tracing: &mut Tracing,
    key: &str,
    given: &Given,
) -> Result<(), String> {
    let known = settings.set(key, given).or_else(|| tracing.set(key, given));
    known.ok_or_else(|| unknown(key))??;
    if tracing.conflicts() || (tracing.exact && tracing.sample_interval.is_some()) {
        return Err("`exact` allows neither `sample_interval` nor `overhead_budget`".to_owned());
    }
    Ok(())
}

/// Suggests the keys that were likely meant.
fn unknown(key: &str) -> String {
    let all: Vec<_> = Config::default().values().into_iter().map(|(key, _)| key).collect();
    let key = key.to_ascii_lowercase().replace('-', "_");
    let (table, leaf) = key.rsplit_once('.').unwrap_or(("", &key));
    let those = |test: &dyn Fn(&str) -> bool| {
        let keys: Vec<_> = all.iter().copied().filter(|known| test(known)).collect();
        Some(keys.join(", ")).filter(|keys| !keys.is_empty())
    };
    let near = those(&|known| known.replace('.', "_") == key)
        .or_else(|| those(&|known| known.rsplit('.').next() == Some(leaf)))
        .or_else(|| {
            those(&|known| {
                known.split('.').next().is_some_and(|first| first == table || first == key)
            })
        });
    format!("no such key; try {}", near.unwrap_or(all.join(", ")))
}

/// As it would be typed after a flag, so that both go through one parser.
fn scalar(value: &DeValue) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).ok()?.to_string()
        }
        DeValue::Float(number) => number.as_str().to_owned(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}
