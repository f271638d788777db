//! The daemon's own settings, in the order that `--check` prints them.

use std::{path::PathBuf, time::Duration};

use clap::Arg;
use regex::Regex;

use super::{
    table::{option, settings},
    value,
};
use crate::{
    serve::log,
    units::{parse_duration, parse_size},
};

fn selector(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    option(name, value, help).help_heading("What to trace")
}

settings! {
    #[derive(Clone, Debug)]
    Settings {
        interval: Duration = "interval", value::period, default "5s",
            flag option("interval", "DURATION", "One step of the trend");
        /// The default is chosen at start, since another daemon may hold it.
        socket: Option<PathBuf> = "socket", value::path,
            flag option("socket", "PATH",
                "The control socket [default for root: /run/memleak/memleak.sock]")
                .env("MEMLEAK_SOCKET");
        listen_address: String = "web.listen_address", value::address, default "127.0.0.1:19470",
            flag option("web.listen-address", "HOST:PORT", "Where to serve HTTP; port 0 picks one");

        pids: Vec<u32> = "select.pids", value::pid,
            flag selector("pid", "PID", "Trace this process; repeatable")
                .short('p').value_delimiter(',');
        names: Vec<Regex> = "select.names", value::name,
            flag selector("name", "REGEX",
                "Trace processes whose name matches, now and as they appear; repeatable");
        cgroups: Vec<String> = "select.cgroups", value::cgroup,
            flag selector("cgroup", "PATH",
                "Trace processes in or below this cgroup, now and as they appear; repeatable");
        units: Vec<String> = "select.units", value::unit,
            flag selector("unit", "NAME",
                "Trace the processes of this systemd unit, now and as they appear; repeatable");
        trees: Vec<u32> = "select.trees", value::pid,
            flag selector("tree", "PID",
                "Trace this process and its descendants, now and as they appear; repeatable");
        exclude_names: Vec<Regex> = "select.exclude_names", value::name,
            flag selector("exclude-name", "REGEX",
                "Never pick processes whose name matches; repeatable");
        exclude_cgroups: Vec<String> = "select.exclude_cgroups", value::cgroup,
            flag selector("exclude-cgroup", "PATH",
                "Never pick processes in or below this cgroup; repeatable");
        max_traced: usize = "select.max_traced", value::traced, default "64",
            flag selector("max-traced", "N", "The most processes to trace at once");

        auto: bool = "auto.enabled", value::switch,
            flag selector("auto", "BOOL",
                "Count the heap of whichever process keeps growing, and trace it if its blocks do")
                .num_args(0..=1).require_equals(true).default_missing_value("true");
        auto_max_traced: usize = "auto.max_traced", value::traced, default "2";
        auto_max_counted: usize = "auto.max_counted", value::traced, default "8";
        /// The least rise, in bytes, that counts as growing.
        min_growth: u64 = "auto.min_growth", parse_size, default "256KiB";
        auto_max_duration: Duration = "auto.max_duration", value::period, default "10m";
        auto_scan: bool = "auto.scan", value::switch, default "true";
        auto_cooldown: Duration = "auto.cooldown", parse_duration, default "1h";

        /// As for the socket, the default is chosen at start.
        state_dir: Option<PathBuf> = "state.dir", value::path,
            flag option("state-dir", "DIR",
                "Where to save reports [default for root: /var/lib/memleak]");
        state_max_size: u64 = "state.max_size", value::state_size, default "256MiB";
        save_interval: Duration = "state.save_interval", value::period, default "1m";

        sites_per_process: usize = "metrics.sites_per_process", value::count, default "20";
        max_sites: usize = "metrics.max_sites", value::count, default "1000";
        types_per_process: usize = "metrics.types_per_process", value::count, default "10";
        max_types: usize = "metrics.max_types", value::count, default "500";
        /// With series, of those that are only watched.
        max_processes: usize = "metrics.max_processes", value::count, default "200";

        log_level: log::Level = "log.level", value::choice::<log::Level>, default "info",
            flag option("log.level", "LEVEL", "The least severe messages to log");
        log_format: log::Format = "log.format", value::choice::<log::Format>, default "text",
            flag option("log.format", "FORMAT", "The log's format");
    }
}
