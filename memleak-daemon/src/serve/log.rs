//! The daemon's log, on standard error.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, prelude::*};

/// The target of the lines that scripts wait for, which no level hides.
pub const PROMISED: &str = "memleak::promised";

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn init(level: Level, format: Format) {
    let level = match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    let filter = Targets::new()
        .with_default(LevelFilter::ERROR)
        .with_target(env!("CARGO_CRATE_NAME"), level)
        .with_target(PROMISED, LevelFilter::INFO);
    let colour = std::io::stderr().is_terminal() && crate::units::colour_wanted();
    // Reporting a failed write would panic, when it is standard error that is closed.
    let layer = fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.with_target(false).with_ansi(colour).boxed(),
        Format::Json => layer.with_target(false).json().flatten_event(true).boxed(),
    };
    let _ = tracing_subscriber::registry().with(layer).with(filter).try_init();
}
