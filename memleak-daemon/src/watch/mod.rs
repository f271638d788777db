//! Watches every process through procfs, with no probes.

pub mod container;
mod growth;
mod limits;
mod names;
mod process;
mod procfs;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
pub use growth::Footprint;
use limits::{Limits, Member};
pub use process::Seen;
use process::Watched;

pub use self::procfs::Identity;

/// A pass reads the name, threads and cgroup of only about this many quiet processes, in turn.
const THOROUGH_READS: usize = 128;
/// On a crowded machine, a process whose memory has stood still is read once in this many passes.
const IDLE_TURNS: u64 = 4;
/// A process this new is likely to change its name or cgroup, and is read thoroughly each time.
const YOUTH: Duration = Duration::from_secs(3);

pub struct Watcher {
    interval: Duration,
    min_growth: u64,
    began: Instant,
    next_pass: Instant,
    passes: u64,
    processes: BTreeMap<u32, Slot>,
    limits: Limits,
    names: names::Names,
    latest: Arc<[Seen]>,
}

/// A folder in /proc.
#[derive(Default)]
struct Slot {
    inode: u64,
    listed: bool,
    /// None for a kernel thread or a zombie.
    process: Option<Watched>,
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
            processes: BTreeMap::new(),
            limits: Limits::default(),
            names: names::Names::default(),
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
        for process in self.processes.values_mut().filter_map(|slot| slot.process.as_mut()) {
            process.record(seconds, self.min_growth);
        }
        let members = self.processes.values().filter_map(|slot| {
            let Watched { seen, task, growth, .. } = slot.process.as_ref()?;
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
        let turns = self.processes.len().div_ceil(THOROUGH_READS).max(1) as u64;
        let (now, mut changed) = (Instant::now(), pass);
        self.processes.values_mut().for_each(|slot| slot.listed = false);
        for (pid, inode) in listed {
            let slot = self.processes.entry(pid).or_default();
            let turn = |of| pass && (u64::from(pid) + self.passes).is_multiple_of(of);
            let eventful = slot.process.as_ref().is_some_and(|process| {
                now < process.first_seen + YOUTH || (pass && process.growth.is_growing())
            });
            if inode != slot.inode || turn(turns) || eventful {
                changed = true;
                slot.process = Watched::read(pid, slot.process.take());
            } else if let Some(process) = &mut slot.process
                && turn(if process.is_idle() { turns.min(IDLE_TURNS) } else { 1 })
                && !process.update()
            {
                slot.process = Watched::read(pid, slot.process.take());
            }
            (slot.inode, slot.listed) = (inode, true);
        }
        let count = self.processes.len();
        self.processes.retain(|_, slot| slot.listed);
        Ok(changed || self.processes.len() < count)
    }

    fn publish(&mut self) -> Arc<[Seen]> {
        let all: Vec<_> =
            self.processes.values().filter_map(|slot| slot.process.as_ref()).collect();
        let limit = |process: &Watched| self.limits.get(&process.seen.cgroups);
        let mut shared = BTreeMap::<_, f64>::new();
        for process in all.iter().filter(|it| it.growth.is_growing()) {
            *shared.entry(limit(process).map(|it| &it.cgroup)).or_default() +=
                process.growth.rate().unwrap_or(0.0);
        }
        let seen = |process: &Watched| {
            let rate = shared.get(&limit(process).map(|it| &it.cgroup));
            process.publish(limit(process), rate.copied().unwrap_or(0.0))
        };
        let mut all = Vec::from_iter(all.into_iter().map(seen));
        self.names.fill(all.iter_mut().map(|seen| &mut seen.listed));
        self.latest = all.into();
        self.latest.clone()
    }
}
