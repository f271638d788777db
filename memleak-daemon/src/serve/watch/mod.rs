//! Watches every process through procfs, with no probes.

pub mod container;
mod growth;
mod limits;
mod process;
mod procfs;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use limits::{Limits, Member};
pub use process::Seen;
use process::Watched;

pub use self::procfs::Identity;

/// A pass reads every process's memory, but the name, threads and cgroup of only this many quiet
/// ones, in turn.
const THOROUGH_READS: usize = 128;
/// A process this new is likely to change its name or cgroup, and is read thoroughly each time.
const YOUTH: Duration = Duration::from_secs(3);

pub struct Watcher {
    interval: Duration,
    min_growth: u64,
    began: Instant,
    next_pass: Instant,
    passes: u64,
    /// By PID, with its folder's inode number. None for kernel threads and zombies.
    processes: HashMap<u32, (u64, Option<Watched>)>,
    limits: Limits,
    latest: Arc<[Seen]>,
}

impl Watcher {
    pub fn new(interval: Duration, min_growth: u64) -> Self {
        let began = Instant::now();
        Self {
            interval,
            min_growth,
            began,
            next_pass: began,
            passes: 0,
            processes: HashMap::new(),
            limits: Limits::default(),
            latest: Arc::default(),
        }
    }

    pub fn until_pass(&self) -> Duration {
        self.next_pass.saturating_duration_since(Instant::now())
    }

    /// Adds a point to every process's history. Returns them all, in order of PID.
    pub fn pass(&mut self) -> Result<Arc<[Seen]>> {
        let now = Instant::now();
        self.next_pass = (self.next_pass + self.interval).max(now + self.interval / 2);
        self.passes += 1;
        self.read(true)?;
        let seconds = (now - self.began).as_secs_f64();
        for process in self.processes.values_mut().filter_map(|(_, process)| process.as_mut()) {
            process.record(seconds, self.min_growth);
        }
        let members = self.processes.values().filter_map(|(_, process)| {
            let Watched { seen, task, growth, .. } = process.as_ref()?;
            Some(Member { cgroups: &seen.cgroups, task, growing: growth.is_growing() })
        });
        self.limits.refresh(members, self.passes);
        Ok(self.publish())
    }

    /// Between passes, looks only for processes that have come or gone.
    pub fn glance(&mut self) -> Result<Arc<[Seen]>> {
        Ok(if self.read(false)? { self.publish() } else { self.latest.clone() })
    }

    /// Returns whether anything may have changed.
    fn read(&mut self, pass: bool) -> Result<bool> {
        let listed = procfs::processes().context("cannot list the processes in /proc")?;
        let mut before = std::mem::take(&mut self.processes);
        self.processes.reserve(before.len());
        let turns = before.len().div_ceil(THOROUGH_READS).max(1) as u64;
        let (now, mut changed) = (Instant::now(), pass);
        for (pid, inode) in listed {
            let (known, process) = before.remove(&pid).unwrap_or_default();
            let turn = pass && (u64::from(pid) + self.passes).is_multiple_of(turns);
            let eventful = process.as_ref().is_some_and(|process| {
                now < process.first_seen + YOUTH || (pass && process.growth.is_growing())
            });
            let process = if inode != known || turn || eventful {
                changed = true;
                Watched::read(pid, process)
            } else if pass {
                process.and_then(Watched::update)
            } else {
                process
            };
            self.processes.insert(pid, (inode, process));
        }
        Ok(changed || !before.is_empty())
    }

    fn publish(&mut self) -> Arc<[Seen]> {
        let mut all: Vec<_> = self.processes.values().filter_map(|(_, it)| it.as_ref()).collect();
        all.sort_unstable_by_key(|process| process.seen.identity.pid);
        let seen = |process: &Watched| process.publish(self.limits.get(&process.seen.cgroups));
        self.latest = all.into_iter().map(seen).collect();
        self.latest.clone()
    }
}
