//! The config file's keys: how each is read, and how it is printed.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{Config, value};
use crate::{
    cli::args::tracing::{self as tracing_args, TracingArgs},
    serve::settings::Settings,
    session::Sampling,
    units::{parse_duration, parse_size},
};

/// A key's values, as text. Only a list has other than one.
pub struct Given<'a> {
    pub values: Vec<String>,
    pub is_list: bool,
    /// The config file's folder, which relative paths start from.
    pub base: &'a Path,
}

type Parser<T> = fn(&str) -> Result<T, String>;

impl Given<'_> {
    fn one<T>(&self, parse: Parser<T>) -> Result<T, String> {
        match &self.values[..] {
            [value] if !self.is_list => parse(value),
            _ => Err("expected one value, not a list".to_owned()),
        }
    }

    fn many<T>(&self, parse: Parser<T>) -> Result<Vec<T>, String> {
        self.values.iter().map(|value| parse(value)).collect()
    }

    fn flag(&self) -> Result<bool, String> {
        self.one(|text| text.parse().map_err(|_| "expected true or false".to_owned()))
    }

    fn path(&self) -> Result<Option<PathBuf>, String> {
        let path = self.one(|text| Ok(PathBuf::from(text)))?;
        if path.as_os_str().is_empty() || path.starts_with("~") {
            return Err("expected a path, without `~`".to_owned());
        }
        Ok(Some(self.base.join(path)))
    }

    fn choice<T: ValueEnum>(&self) -> Result<T, String> {
        self.one(|text| {
            let names: Vec<_> = T::value_variants().iter().map(name).collect();
            T::from_str(text.trim(), true).map_err(|_| format!("expected {}", names.join(", or ")))
        })
    }
}

fn name(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// Sets one key. The tracing keys go to `tracing`, since they depend on each other.
pub fn set(
    config: &mut Config,
    tracing: &mut TracingArgs,
    key: &str,
    given: &Given,
) -> Result<(), String> {
    let Settings { selection: select, auto, state, metrics, .. } = &mut config.settings;
    match key {
        "interval" => config.settings.tracing.interval = given.one(value::period)?,
        "socket" => config.settings.socket = given.path()?,
        "web.listen_address" => config.settings.listen_address = given.one(value::address)?,
        "select.pids" => select.pids = given.many(value::pid)?,
        "select.names" => select.include.names = given.many(value::name)?,
        "select.cgroups" => select.include.cgroups = given.many(value::cgroup)?,
        "select.exclude_names" => select.exclude.names = given.many(value::name)?,
        "select.exclude_cgroups" => select.exclude.cgroups = given.many(value::cgroup)?,
        "select.max_traced" => config.settings.max_traced = given.one(value::traced)?,
        "auto.enabled" => auto.enabled = given.flag()?,
        "auto.max_traced" => auto.max_traced = given.one(value::traced)?,
        "auto.min_growth" => auto.min_growth = given.one(parse_size)?,
        "auto.max_duration" => auto.max_duration = given.one(value::period)?,
        "auto.cooldown" => auto.cooldown = given.one(parse_duration)?,
        "tracing.exact" => tracing.exact = given.flag()?,
        "tracing.sample_interval" => {
            tracing.sample_interval = Some(given.one(tracing_args::parse_sample_interval)?);
        }
        "tracing.overhead_budget" => tracing.overhead_budget = Some(given.one(str::parse)?),
        "tracing.depth" => tracing.depth = Some(given.one(tracing_args::parse_depth)?),
        "tracing.follow_forks" => tracing.follow_forks = given.flag()?,
        "state.dir" => state.dir = given.path()?,
        "state.max_size" => state.max_size = given.one(value::state_size)?,
        "state.save_interval" => state.save_interval = given.one(value::period)?,
        "metrics.sites_per_process" => metrics.sites_per_process = given.one(value::count)?,
        "metrics.max_sites" => metrics.max_sites = given.one(value::count)?,
        "metrics.max_processes" => metrics.max_processes = given.one(value::count)?,
        "log.level" => config.log_level = given.choice()?,
        "log.format" => config.log_format = given.choice()?,
        _ => return Err(unknown(key)),
    }
    if tracing.conflicts() || (tracing.exact && tracing.sample_interval.is_some()) {
        return Err("`exact` allows neither `sample_interval` nor `overhead_budget`".to_owned());
    }
    Ok(())
}

/// Suggests the keys that were likely meant.
fn unknown(key: &str) -> String {
    let all: Vec<_> = values(&Config::default()).into_iter().map(|(key, _)| key).collect();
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

/// Every key with its value, which is null where none is set.
pub fn values(config: &Config) -> Vec<(&'static str, Value)> {
    let Settings { selection: select, auto, state, metrics, tracing, .. } = &config.settings;
    let span = |duration| json!(humantime::format_duration(duration).to_string());
    let names = |names: &[regex::Regex]| names.iter().map(regex::Regex::as_str).collect();
    let path = |path: &Option<PathBuf>| json!(path.as_deref().map(Path::to_string_lossy));
    let exact = tracing.sampling == Sampling::Exact;
    let budget = tracing.budget.map_or(json!("off"), |budget| json!(budget));
    vec![
        ("interval", span(tracing.interval)),
        ("socket", path(&config.settings.socket)),
        ("web.listen_address", json!(config.settings.listen_address)),
        ("select.pids", json!(select.pids)),
        ("select.names", names(&select.include.names)),
        ("select.cgroups", json!(select.include.cgroups)),
        ("select.exclude_names", names(&select.exclude.names)),
        ("select.exclude_cgroups", json!(select.exclude.cgroups)),
        ("select.max_traced", json!(config.settings.max_traced)),
        ("auto.enabled", json!(auto.enabled)),
        ("auto.max_traced", json!(auto.max_traced)),
        ("auto.min_growth", json!(auto.min_growth)),
        ("auto.max_duration", span(auto.max_duration)),
        ("auto.cooldown", span(auto.cooldown)),
        ("tracing.exact", json!(exact)),
        (
            "tracing.sample_interval",
            if let Sampling::Fixed(bytes) = tracing.sampling { json!(bytes) } else { Value::Null },
        ),
        ("tracing.overhead_budget", if exact { Value::Null } else { budget }),
        ("tracing.depth", json!(tracing.depth)),
        ("tracing.follow_forks", json!(tracing.follow_forks)),
        ("state.dir", path(&state.dir)),
        ("state.max_size", json!(state.max_size)),
        ("state.save_interval", span(state.save_interval)),
        ("metrics.sites_per_process", json!(metrics.sites_per_process)),
        ("metrics.max_sites", json!(metrics.max_sites)),
        ("metrics.max_processes", json!(metrics.max_processes)),
        ("log.level", json!(name(&config.log_level))),
        ("log.format", json!(name(&config.log_format))),
    ]
}
