//! Saves reports and the list of targets. A failure is reported, and stops nothing.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, bail, ensure};
use tracing::{error, info, warn};

use super::{
    shared::Shared,
    store::{
        self, Store,
        clerk::Clerk,
        heads::{self, Heads},
        roster::Entry,
    },
    traced::Traced,
};
use crate::{
    model::{Report, listing::SavedReport},
    patience::errand,
    report::{findings, load},
    units::printable,
    watch::Identity,
};

const SETTLING: Duration = Duration::from_secs(2);

pub struct Archive {
    clerk: Option<Shared<Clerk>>,
    dir: PathBuf,
    heads: Arc<Shared<Heads>>,
    /// Why the last report was not saved.
    trouble: Shared<Option<String>>,
    /// What the daemon before this one was tracing, until it is traced again.
    earlier: Shared<Vec<Entry>>,
}

impl Archive {
    /// With an error in place of a store, nothing is saved, and users are told why.
    pub fn new(store: Result<Store>) -> Self {
        let earlier = store.as_ref().map_or(Ok(Vec::new()), Store::read_roster);
        let earlier = earlier.inspect_err(|error| warn!("cannot resume earlier traces: {error}"));
        let dir = store.as_ref().map(|store| store.dir().to_owned()).unwrap_or_default();
        let heads = Arc::<Shared<Heads>>::default();
        let (names, folder, own) = (store.as_ref().map(Store::latest), dir.clone(), heads.clone());
        // Large reports take seconds to read, and nothing waits for that.
        let names = names.unwrap_or_default();
        let _ = std::thread::Builder::new().name("index".into()).spawn(move || {
            let each = names.into_iter().filter_map(|name| heads::read(&folder, name));
            each.for_each(|head| own.lock().add(head));
        });
        let clerk = store.and_then(Clerk::start);
        let trouble = clerk.as_ref().err().map(|error| format!("reports are not saved: {error:#}"));
        trouble.iter().for_each(|trouble| warn!("{trouble}"));
        Self {
            clerk: clerk.ok().map(Shared::new),
            dir,
            heads,
            trouble: Shared::new(trouble),
            earlier: Shared::new(earlier.unwrap_or_default()),
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    pub fn dir(&self) -> Option<String> {
        self.clerk.as_ref().map(|_| self.dir.display().to_string())
    }

    /// The latest saved reports, newest first.
    pub fn saved(&self) -> Vec<SavedReport> {
        self.heads.lock().newest_first()
    }

    pub fn open(&self, name: &str) -> Result<Report> {
        ensure!(self.clerk.is_some() && store::is_report(name), "no saved report has that name");
        let path = self.dir.join(name);
        let load::Saved::Report(mut report) = errand(move || load::saved(&path))?? else {
            bail!("{name} is not a report");
        };
        report.evidence().for_each(findings::enter);
        Ok(report)
    }

    pub fn earlier(&self) -> Vec<Entry> {
        self.earlier.lock().clone()
    }

    pub fn resume(&self, identity: Identity) -> Option<Entry> {
        self.earlier.lock().extract_if(.., |entry| entry.identity == identity).last()
    }

    /// Leaves a trace for the next daemon to take up.
    pub fn bequeath(&self, entry: Entry) {
        let mut earlier = self.earlier.lock();
        earlier.retain(|other| other.identity != entry.identity);
        earlier.push(entry);
    }

    pub fn save(&self, target: &Arc<Traced>) {
        let Some(mut clerk) = self.clerk.as_ref().map(Shared::lock) else { return };
        // Read under the clerk's lock, so that the last one saved is the newest.
        let (report, traced, heads) = (target.latest(), target.clone(), self.heads.clone());
        let age = Duration::from_secs_f64(report.duration_seconds);
        // The job records the name itself, since it may finish after it has been given up.
        let result = clerk.run(move |store| {
            let previous = traced.state.lock().saved.clone();
            let name = store.save(&report, previous.as_ref().map(|(name, _)| name.as_str()))?;
            heads.lock().enter(name.clone(), &report, &store.latest());
            traced.state.lock().saved = Some((name, SystemTime::now()));
            Ok(())
        });
        let mut state = target.state.lock();
        (state.age_at_save, state.unsaved_at) = (age, result.is_err().then(Instant::now));
        drop(state);
        let dir = self.dir.display();
        let trouble = result
            .err()
            .map(|error| format!("cannot save reports in {dir}: {error}; tracing goes on"));
        let before = std::mem::replace(&mut *self.trouble.lock(), trouble.clone());
        match trouble {
            Some(_) if trouble == before => {}
            Some(trouble) => error!("{trouble}"),
            None if before.is_some() => info!("saving reports in {dir} again"),
            None => {}
        }
    }

    /// For a report that is about to leave memory: if it isn't saved, tries once more, or says so.
    pub fn save_or_mourn(&self, target: &Arc<Traced>) {
        let is_unsaved = || target.state.lock().unsaved_at.is_some();
        if is_unsaved() {
            self.save(target);
        }
        if is_unsaved() {
            let gist = target.gist();
            error!(
                comm = &*printable(&target.latest().comm),
                verdict = gist.verdict.as_str(),
                function = gist.function.as_deref().map(printable).as_deref(),
                earlier_report = gist.saved_as,
                "the last report of {} is lost: it could not be saved in {}",
                target.identity.pid,
                self.dir.display()
            );
        }
    }

    /// Gives a save that seemed stuck a little longer, in case the disk is only slow.
    pub fn settle(&self) {
        self.clerk.iter().for_each(|clerk| _ = clerk.lock().is_free_within(SETTLING));
    }

    /// `running` is asked under the clerk's lock, so that the last list written is the newest.
    pub fn write_roster(&self, running: impl FnOnce() -> Vec<Entry>) {
        let Some(mut clerk) = self.clerk.as_ref().map(Shared::lock) else { return };
        let entries = [self.earlier(), running()].concat();
        // A full disk shows when the next report is saved, and the list is written again then.
        let _ = clerk.run(|store| Ok(store.write_roster(entries)?));
    }
}
