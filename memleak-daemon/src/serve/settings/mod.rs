//! Everything that the config file and the flags decide.
//!
//! A setting is one entry in `daemon` or `tracing`. Its field, key, default, flag and line in
//! `--check` all come from that.

mod config;
mod daemon;
mod field;
mod table;
#[cfg(test)]
mod tests;
mod tracing;
pub mod value;

pub use self::{config::Config, daemon::Settings, table::Table, tracing::Tracing};
