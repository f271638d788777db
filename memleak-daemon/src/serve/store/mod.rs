//! The state folder: saved reports, within a size limit, and the list of targets.

pub mod clerk;
pub mod heads;
mod name;
pub mod roster;

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

pub use name::{is_evidence, is_report};

use crate::{
    model::{Process, Report},
    report::{
        self,
        filter::{self, Limits},
        load,
    },
};

const TEMPORARY: &str = ".saving-";
/// However small they are, no more reports than this are kept.
const MAX_REPORTS: usize = 1000;

pub struct Store {
    dir: PathBuf,
    /// Holds the lock that keeps a second daemon out.
    folder: File,
    max_size: u64,
    /// When each report was written, and its size.
    reports: BTreeMap<String, (SystemTime, u64)>,
}

impl Store {
    /// Fails with [`ErrorKind::AddrInUse`] if another daemon has the folder.
    pub fn open(dir: &Path, max_size: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        nix::unistd::eaccess(dir, nix::unistd::AccessFlags::W_OK)?;
        let folder = File::open(dir)?;
        lock(&folder)?;
        let mut reports = BTreeMap::new();
        for entry in fs::read_dir(dir)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(TEMPORARY) {
                fs::remove_file(entry.path())?;
            } else if name::is_report(&name)
                && let Ok(file) = entry.metadata()
            {
                reports.insert(name, (file.modified()?, file.len()));
            }
        }
        Ok(Self { dir: dir.to_owned(), folder, max_size, reports })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The names of those that are listed.
    pub fn latest(&self) -> Vec<String> {
        self.reports.keys().rev().take(heads::MOST_LISTED).cloned().collect()
    }

    /// Saves a report in place of the `previous` one of the same trace. Returns its name.
    pub fn save(&mut self, process: &Process, previous: Option<&str>) -> anyhow::Result<String> {
        let name = name::of(process);
        // No one report may push out most of the others.
        let json = encode(process, (self.max_size / 4).min(load::LARGEST_FILE))?;
        self.write(&name, json.as_bytes(), true)?;
        self.reports.insert(name.clone(), (SystemTime::now(), json.len() as u64));
        if let Some(previous) = previous.filter(|previous| *previous != name) {
            self.remove(previous)?;
        }
        while self.reports.len() > MAX_REPORTS
            || self.reports.values().map(|(_, size)| size).sum::<u64>() > self.max_size
        {
            let others = self.reports.iter().filter(|(other, _)| **other != name);
            let least = others.min_by_key(|(name, (time, _))| (name::is_evidence(name), *time));
            let Some(least) = least.map(|(name, _)| name.clone()) else { break };
            self.remove(&least)?;
        }
        Ok(name)
    }

    /// A reader sees the old file or the new one. If `durable`, so does one after a power cut.
    fn write(&self, name: &str, bytes: &[u8], durable: bool) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(&self.dir)?;
        file.as_file_mut().write_all(bytes)?;
        if durable {
            file.as_file().sync_data()?;
        }
        file.persist(self.dir.join(name))?;
        if durable { self.folder.sync_all() } else { Ok(()) }
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.reports.remove(name);
        match fs::remove_file(self.dir.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}

/// Takes a lock that the kernel releases however the daemon dies.
pub fn lock(file: &File) -> io::Result<()> {
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::new(ErrorKind::AddrInUse, "another daemon has it"),
        TryLockError::Error(error) => error,
    })
}

/// Leaves out the last sites, which matter least, until the report fits.
fn encode(process: &Process, max_size: u64) -> anyhow::Result<String> {
    let mut report = Report::new(vec![process.clone()]);
    loop {
        let json = report::json(&report)?;
        let part = &mut report.processes[0];
        if json.len() as u64 <= max_size || part.sites.len() <= 1 {
            return Ok(json);
        }
        filter::limit(part, Limits { top: Some(part.sites.len() as u64 / 2), cutoff: None });
        let (kept, all) = (part.sites.len(), process.sites.len());
        part.warnings.truncate(process.warnings.len());
        let remedy = if max_size < load::LARGEST_FILE {
            "raise state.max_size to keep more"
        } else {
            "a larger report would not open"
        };
        part.warnings.push(format!("only the first {kept} of {all} sites were saved; {remedy}"));
    }
}

#[cfg(test)]
mod tests;
