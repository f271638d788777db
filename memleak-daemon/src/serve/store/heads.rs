//! What the latest saved reports are of, so that they can be listed without being read.

use std::{collections::BTreeMap, fs::File, io::BufReader, path::Path};

use serde::Deserialize;

use crate::model::{Process, fate::Fate, listing::SavedReport};

/// How many are listed.
pub const MOST_LISTED: usize = 50;

/// By name, which is by when each trace began.
#[derive(Default)]
pub struct Heads(BTreeMap<String, SavedReport>);

impl Heads {
    /// `kept` names the latest reports that the folder now has.
    pub fn enter(&mut self, name: String, report: &Process, kept: &[String]) {
        self.0.insert(name.clone(), SavedReport::of(name, report));
        self.0.retain(|name, _| kept.contains(name));
    }

    /// One that an earlier daemon saved.
    pub fn add(&mut self, head: SavedReport) {
        self.0.entry(head.name.clone()).or_insert(head);
    }

    pub fn newest_first(&self) -> Vec<SavedReport> {
        self.0.values().rev().take(MOST_LISTED).cloned().collect()
    }
}

/// `None` for a file that is damaged or gone.
pub fn read(dir: &Path, name: String) -> Option<SavedReport> {
    #[derive(Deserialize)]
    struct Saved {
        processes: Vec<SavedReport>,
    }
    let file = BufReader::new(File::open(dir.join(&name)).ok()?);
    let head = serde_json::from_reader::<_, Saved>(file).ok()?.processes.pop()?;
    let fate = head
        .fate
        .clone()
        .or_else(|| Fate::of(head.ended?, head.started_at + head.duration_seconds));
    Some(SavedReport { name, fate, ..head })
}
