//! Reads the daemon's TOML file. An error gives the line and the key.

mod keys;
#[cfg(test)]
mod tests;
pub mod value;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use keys::Given;
use toml::de::{DeTable, DeValue};

use crate::{
    cli::args::tracing::TracingArgs,
    report::load,
    serve::{log, settings::Settings},
};

const TABLES: [&str; 7] = ["web", "select", "auto", "tracing", "state", "metrics", "log"];

#[derive(Default)]
pub struct Config {
    pub settings: Settings,
    pub log_level: log::Level,
    pub log_format: log::Format,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path)?;
        Self::parse(&load::text(path)?, absolute.parent().unwrap_or(&absolute))
            .with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str, base: &Path) -> Result<Self> {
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

        let (mut config, mut tracing) = (Self::default(), TracingArgs::default());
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
                .and_then(|given| keys::set(&mut config, &mut tracing, &key, &given))
                .map_err(|error| anyhow!("line {}, key `{key}`: {error}", line(offset)))?;
        }
        config.settings.tracing = tracing.over(config.settings.tracing);
        Ok(config)
    }

    /// As a config file that gives the same settings.
    pub fn to_toml(&self) -> String {
        let set = keys::values(self).into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| format!("{key} = {value}\n")).collect()
    }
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
