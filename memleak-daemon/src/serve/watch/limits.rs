//! Keeps each cgroup's memory limit, which is dear to read and shared by many processes.

use std::{path::Path, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{memory::read_limit, model::memory::Limit};

/// The most that one pass reads: for cgroups with a growing process, and for the rest.
const URGENT_READS: usize = 32;
const OTHER_READS: usize = 8;

/// By the text of a process's `cgroup` file.
#[derive(Default)]
pub struct Limits {
    /// With the number of the pass that read each.
    known: FxHashMap<Arc<str>, (Option<Limit>, u64)>,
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
        self.known.retain(|name, _| cgroups.contains_key(&**name));
        let mut stalest: Vec<_> = cgroups.into_values().collect();
        stalest.sort_by_cached_key(|it| self.known.get(it.cgroups).map(|(_, pass)| *pass));
        let urgent = stalest.iter().filter(|member| member.growing).take(URGENT_READS);
        let other = stalest.iter().filter(|member| !member.growing).take(OTHER_READS);
        for member in urgent.chain(other) {
            let limit = read_limit(member.task);
            // For a process that has just gone, the machine's limit comes back in error.
            if member.task.exists() {
                self.known.insert(member.cgroups.clone(), (limit, pass));
            }
        }
    }

    pub fn get(&self, cgroups: &str) -> Option<&Limit> {
        self.known.get(cgroups)?.0.as_ref()
    }
}
