//! Keeps each cgroup's memory limit, which is dear to read and shared by many processes.
//!
//! The way to a cgroup may lead through a mount that hangs, so each read has a thread of its own.

use std::{
    path::Path,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::{memory::read_limit, model::memory::Limit};

/// The most that one pass reads: for cgroups with a growing process, and for the rest.
const URGENT_READS: usize = 32;
const OTHER_READS: usize = 8;
/// A read that takes longer is left for a later pass to collect.
const PROMPT: Duration = Duration::from_millis(50);
/// With this many reads left so, no more are begun.
const MAX_OVERDUE: usize = 64;

/// By the text of a process's `cgroup` file.
#[derive(Default)]
pub struct Limits {
    /// With the number of the pass that read each.
    known: FxHashMap<Arc<str>, (Option<Limit>, u64)>,
    overdue: FxHashMap<Arc<str>, Receiver<Option<Limit>>>,
}

/// A process, as a way to reach its cgroup.
pub struct Member<'a> {
    pub cgroups: &'a Arc<str>,
    pub task: &'a Path,
    pub growing: bool,
}

impl Limits {
    /// Reads the stalest, and forgets the cgroups that have no members.
    pub fn refresh<'a>(&mut self, members: impl Iterator<Item = Member<'a>>, pass: u64) {
        let mut cgroups = FxHashMap::<&str, Member>::default();
        for member in members {
            let growing = member.growing;
            cgroups.entry(member.cgroups).or_insert(member).growing |= growing;
        }
        for (cgroups, read) in std::mem::take(&mut self.overdue) {
            self.collect(cgroups, read, Duration::ZERO, pass);
        }
        self.known.retain(|name, _| cgroups.contains_key(&**name));
        cgroups.retain(|name, _| !self.overdue.contains_key(*name));
        let mut stalest: Vec<_> = cgroups.into_values().collect();
        stalest.sort_by_cached_key(|it| self.known.get(it.cgroups).map(|(_, pass)| *pass));
        let urgent = stalest.iter().filter(|member| member.growing).take(URGENT_READS);
        let other = stalest.iter().filter(|member| !member.growing).take(OTHER_READS);
        for member in urgent.chain(other) {
            if self.overdue.len() < MAX_OVERDUE {
                self.collect(member.cgroups.clone(), begin(member.task), PROMPT, pass);
            }
        }
    }

    fn collect(
        &mut self,
        cgroups: Arc<str>,
        read: Receiver<Option<Limit>>,
        wait: Duration,
        pass: u64,
    ) {
        match read.recv_timeout(wait) {
            Ok(limit) => _ = self.known.insert(cgroups, (limit, pass)),
            Err(RecvTimeoutError::Timeout) => _ = self.overdue.insert(cgroups, read),
            Err(RecvTimeoutError::Disconnected) => {}
        }
    }

    pub fn get(&self, cgroups: &str) -> Option<&Limit> {
        self.known.get(cgroups)?.0.as_ref()
    }
}

fn begin(task: &Path) -> Receiver<Option<Limit>> {
    let ((sender, read), task) = (mpsc::channel(), task.to_owned());
    let _ = thread::Builder::new().name("limit".to_owned()).spawn(move || {
        let limit = read_limit(&task);
        // For a process that has just gone, the machine's limit comes back in error.
        if task.exists() {
            let _ = sender.send(limit);
        }
    });
    read
}
