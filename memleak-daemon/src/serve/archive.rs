//! Saves reports and the list of targets. A failure is reported, and stops nothing.

use std::time::{Duration, Instant, SystemTime};

use tracing::{error, info, warn};

use super::{
    daemon::{Daemon, Shared},
    store::{Store, roster::Entry},
    traced::Traced,
    watch::Identity,
};

pub struct Archive {
    store: Option<Shared<Store>>,
    /// Why the last report was not saved.
    trouble: Shared<Option<String>>,
    /// What the daemon before this one was tracing, until it is traced again.
    earlier: Shared<Vec<Entry>>,
}

impl Archive {
    /// With an error in place of a store, nothing is saved, and users are told why.
    pub fn new(store: anyhow::Result<Store>) -> Self {
        let trouble = store.as_ref().err().map(|error| format!("reports are not saved: {error:#}"));
        trouble.iter().for_each(|trouble| warn!("{trouble}"));
        let earlier = store.as_ref().map_or(Ok(Vec::new()), Store::read_roster);
        let earlier = earlier.inspect_err(|error| warn!("cannot resume earlier traces: {error}"));
        Self {
            store: store.ok().map(Shared::new),
            trouble: Shared::new(trouble),
            earlier: Shared::new(earlier.unwrap_or_default()),
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    pub fn earlier(&self) -> Vec<Entry> {
        self.earlier.lock().clone()
    }

    pub fn resume(&self, identity: Identity) -> Option<Entry> {
        self.earlier.lock().extract_if(.., |entry| entry.identity == identity).last()
    }

    pub fn save(&self, target: &Traced) {
        let Some(mut store) = self.store.as_ref().map(Shared::lock) else { return };
        // Read under the store's lock, so that the last one saved is the newest.
        let (report, previous) = (target.latest(), target.state.lock().saved.clone());
        let result = store.save(&report, previous.as_ref().map(|(name, _)| name.as_str()));
        let mut state = target.state.lock();
        state.age_at_save = Duration::from_secs_f64(report.duration_seconds);
        state.unsaved_at = result.is_err().then(Instant::now);
        let dir = store.dir().display();
        let trouble = match result {
            Ok(name) => {
                state.saved = Some((name, SystemTime::now()));
                None
            }
            Err(error) => Some(format!("cannot save reports in {dir}: {error}; tracing goes on")),
        };
        drop(state);
        let before = std::mem::replace(&mut *self.trouble.lock(), trouble.clone());
        match trouble {
            Some(_) if trouble == before => {}
            Some(trouble) => error!("{trouble}"),
            None if before.is_some() => info!("saving reports in {dir} again"),
            None => {}
        }
    }
}

impl Daemon {
    pub fn write_roster(&self) {
        let Some(store) = self.archive.store.as_ref().map(Shared::lock) else { return };
        let mut entries = self.archive.earlier();
        entries.extend(self.targets().iter().filter_map(|target| target.roster_entry()));
        // A full disk shows when the next report is saved, and the list is written again then.
        let _ = store.write_roster(entries);
    }

    /// Ends a trace, and leaves it for the next daemon to take up.
    pub fn hand_over(&self, target: &Traced) {
        let Some(mut entry) = target.roster_entry() else { return };
        self.archive.earlier.lock().push(entry.clone());
        self.end(target, crate::model::Ended::Signal);
        entry.saved = target.state.lock().saved.clone();
        self.archive.resume(entry.identity);
        self.archive.earlier.lock().push(entry);
    }
}
