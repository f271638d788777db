//! Watches a process by its censuses and its resident memory alone, with no probes.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    allowance::Allowance,
    observer::{Latest, Observer, SharedObserver},
};
use crate::{
    heap::{Census, Wanted},
    locks::lock,
    memory::{Watch, read_oom_kills, read_resident},
    model::{self, Ended, Nanos},
    pace::thread_time,
    target::{self, Process},
    trend::{History, ResidentLog, seconds},
    verdict::{self, Censuses, Coverage, Evidence, Losses},
};

pub struct Watcher {
    target: Arc<Process>,
    observer: SharedObserver,
    /// Its name, as last seen, and what else does not change.
    outline: model::Process,
    start: Instant,
    interval: Duration,
    memory: Watch,
    resident: ResidentLog,
    /// When it was last seen alive, and when its resident memory is next to be read.
    seen: Nanos,
    next_sample: Nanos,
    /// The machine's, when it was last seen.
    oom_kills: Option<u64>,
    may_be_victim: bool,
}

impl Watcher {
    /// Censuses will be `interval` apart, or further if the allowance needs it.
    pub fn new(target: Process, allowance: &Allowance, interval: Duration) -> Result<Self> {
        let observer = Observer::new(&target, allowance, interval)?;
        Ok(Self::with(target.into(), Arc::new(Mutex::new(observer)), interval))
    }

    /// Goes on from the censuses that `observer` has taken of the same program.
    pub fn with(target: Arc<Process>, observer: SharedObserver, interval: Duration) -> Self {
        let outline = model::Process {
            pid: target.pid(),
            comm: target.comm().unwrap_or_default(),
            executable: target::executable(&target.task()),
            started_at: model::fate::now(),
            census_only: true,
            ..model::Process::default()
        };
        Self {
            observer,
            target,
            outline,
            start: Instant::now(),
            interval,
            memory: Watch::default(),
            resident: ResidentLog::default(),
            seen: 0,
            next_sample: 0,
            oom_kills: None,
            may_be_victim: false,
        }
    }

    pub fn target(&self) -> &Arc<Process> {
        &self.target
    }

    /// What a report says before any census.
    pub fn outline(&self) -> model::Process {
        let mut process = self.outline.clone();
        process.trend.reason = "its first census is under way".into();
        process
    }

    pub fn observer(&self) -> SharedObserver {
        self.observer.clone()
    }

    pub fn latest(&self) -> Latest {
        lock(&self.observer).latest()
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        lock(&self.observer).set_interval(interval);
    }

    /// How long it is until `poll` has something to do.
    pub fn wait(&self) -> Duration {
        lock(&self.observer)
            .wait()
            .min(Duration::from_nanos(self.next_sample.saturating_sub(self.now())))
    }

    pub fn census_is_due(&self) -> bool {
        lock(&self.observer).wait().is_zero()
    }

    /// Does `work` at the cost of its allowance.
    pub fn paying<T>(&mut self, work: impl FnOnce(&Self) -> T) -> T {
        let before = thread_time();
        let result = work(self);
        lock(&self.observer).owe(thread_time().saturating_sub(before));
        result
    }

    /// Does what is due, and says whether that was a census. Fails only with `Gone`.
    pub fn poll(&mut self) -> Result<bool> {
        if self.now() >= self.next_sample {
            self.sample(false);
        }
        lock(&self.observer).poll()
    }

    /// Takes a census now, and a full look at resident memory.
    pub fn take(&mut self, wanted: Wanted) -> Result<Census> {
        let census = lock(&self.observer).take(wanted)?;
        self.sample(true);
        Ok(census)
    }

    /// Why the image is gone, if it is.
    pub fn ended(&self) -> Option<Ended> {
        // With no probes, only this tells: the kernel has just killed, and it takes the largest.
        let was_killed = || {
            self.memory.held_most() && self.oom_kills.is_some() && read_oom_kills() > self.oom_kills
        };
        self.target
            .departure()
            .map(|how| if how == Ended::Exit && was_killed() { Ended::Oom } else { how })
    }

    /// Judged, with what a scan of the last census found to be lost. It takes no census.
    pub fn report(&self, losses: Losses) -> model::Process {
        let (mut process, latest) = (self.outline.clone(), self.latest());
        process.fate = self.ended().and_then(|how| self.target.fate(how));
        process.duration_seconds = seconds(self.seen);
        let (series, crest) = (latest.get(), latest.crest());
        let evidence = Evidence {
            sites: Vec::new(),
            callers: Vec::new(),
            innermost: Vec::new(),
            history: &History::new(self.interval).courses(0, self.seen, 0),
            windows: None,
            hunt: None,
            resident: self.resident.points(),
            coverage: Coverage::default(),
            census: Some(Censuses { series: &series, losses }),
        };
        verdict::judge_run(&evidence, process.has_exited(), crest.as_deref()).enter(&mut process);
        self.memory.annotate(&mut process);
        process.count_heap();
        verdict::conclude(&mut process);
        process
    }

    fn now(&self) -> Nanos {
        self.start.elapsed().as_nanos() as Nanos
    }

    fn sample(&mut self, full: bool) {
        let (now, task) = (self.now(), self.target.task());
        self.next_sample = now + self.interval.as_nanos() as Nanos;
        let (oom_kills, resident, comm) =
            (read_oom_kills(), read_resident(&task), self.target.comm());
        // After an exec they would be another program's.
        let Ok(Some(resident)) = resident.map(|it| it.filter(|_| !self.target.image_is_gone()))
        else {
            return;
        };
        // It may be the victim, and half gone. If it is there next time, it was not.
        let is_news = self.oom_kills.is_some() && oom_kills != self.oom_kills;
        if is_news && !std::mem::replace(&mut self.may_be_victim, true) && !full {
            return;
        }
        self.may_be_victim = false;
        self.outline.comm = comm.unwrap_or_else(|| self.outline.comm.clone());
        (self.seen, self.oom_kills) = (now, oom_kills);
        self.memory.sample(&task, now, full, resident);
        self.resident.observe(
            now,
            resident.anonymous_bytes + resident.swap_bytes,
            resident.writable_bytes,
        );
    }
}
