//! Everything that the config file and the flags decide, with the defaults.

use std::{path::PathBuf, time::Duration};

use super::select::Selection;
use crate::session::Options;

#[derive(Clone, Debug)]
pub struct Settings {
    pub listen_address: String,
    /// The default is chosen at start, since another daemon may hold it.
    pub socket: Option<PathBuf>,
    pub selection: Selection,
    pub max_traced: usize,
    pub auto: Auto,
    pub tracing: Options,
    pub state: State,
    pub metrics: Metrics,
}

#[derive(Clone, Debug)]
pub struct Auto {
    pub enabled: bool,
    pub max_traced: usize,
    /// The least rise, in bytes, that counts as growing.
    pub min_growth: u64,
    pub max_duration: Duration,
    pub cooldown: Duration,
}

#[derive(Clone, Debug)]
pub struct State {
    /// As for the socket, the default is chosen at start.
    pub dir: Option<PathBuf>,
    pub max_size: u64,
    pub save_interval: Duration,
}

#[derive(Clone, Debug)]
pub struct Metrics {
    pub sites_per_process: usize,
    pub max_sites: usize,
    /// Of those that are only watched.
    pub max_processes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen_address: "127.0.0.1:19470".to_owned(),
            socket: None,
            selection: Selection::default(),
            max_traced: 64,
            auto: Auto {
                enabled: false,
                max_traced: 2,
                min_growth: 256 << 10,
                max_duration: Duration::from_secs(600),
                cooldown: Duration::from_secs(3600),
            },
            tracing: Options::default(),
            state: State { dir: None, max_size: 256 << 20, save_interval: Duration::from_secs(60) },
            metrics: Metrics { sites_per_process: 20, max_sites: 1000, max_processes: 200 },
        }
    }
}
