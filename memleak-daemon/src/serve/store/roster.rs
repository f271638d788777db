//! The list of targets that a restarted daemon takes up again.

use std::{
    fs,
    io::{self, ErrorKind},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Store;
use crate::{model::listing::Origin, session::Options, watch::Identity};

const FILE: &str = ".targets";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Roster {
    version: u32,
    /// PIDs mean nothing after a reboot, or in another PID namespace.
    world: String,
    targets: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub identity: Identity,
    pub origin: Origin,
    pub options: Options,
    /// The trace's last saved report, and when that was made.
    pub saved: Option<(String, SystemTime)>,
}

impl Entry {
    /// The warning for the trace that carries this one on.
    pub fn gap(&self) -> String {
        let time = humantime::format_rfc3339_seconds;
        let now = time(SystemTime::now());
        match &self.saved {
            Some((name, at)) => format!(
                "the daemon restarted, leaving a gap from {} to {now}; these figures begin after \
                 it, and those before it are saved as {name}",
                time(*at)
            ),
            None => format!(
                "the daemon restarted, leaving a gap until {now}; these figures begin after it"
            ),
        }
    }
}

impl Store {
    pub fn write_roster(&self, targets: Vec<Entry>) -> io::Result<()> {
        let json = serde_json::to_vec(&Roster { version: VERSION, world: world(), targets })?;
        self.write(FILE, &json, false)
    }

    /// The targets that are still running.
    pub fn read_roster(&self) -> Result<Vec<Entry>> {
        let json = match fs::read(self.dir.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            json => json?,
        };
        let Roster { version, world: then, mut targets } = serde_json::from_slice(&json)?;
        ensure!(version <= VERSION, "a newer memleak wrote it");
        targets.retain(|target| then == world() && target.identity.is_running());
        Ok(targets)
    }
}

fn world() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", boot.trim(), namespace.display())
}
