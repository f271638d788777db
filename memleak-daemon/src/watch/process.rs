//! One watched process.

use std::{path::PathBuf, sync::Arc, time::Instant};

use super::{
    container,
    growth::Footprint,
    procfs::{self, Identity, Sizes},
};
use crate::{
    memory::cgroup,
    model::{listing::Listed, memory::Limit},
    target::{Stat, executable},
};

/// What a pass saw of a process.
#[derive(Clone, Default)]
pub struct Seen {
    pub identity: Identity,
    pub parent: u32,
    /// The text of its `cgroup` file.
    pub cgroups: Arc<str>,
    pub listed: Listed,
    /// The listed rate may be of hours, and this is of minutes.
    pub recent_rate: Option<f64>,
}

impl Seen {
    /// Looks at one process now, with no history. None if it is gone.
    pub fn read(identity: Identity) -> Option<Self> {
        let process = Watched::read(identity.pid, None)?;
        (process.seen.identity == identity).then(|| process.publish(None, 0.0))
    }

    /// `all` is in order of PID.
    pub fn find(all: &[Self], identity: Identity) -> Option<&Self> {
        let at = all.binary_search_by_key(&identity.pid, |seen| seen.identity.pid).ok()?;
        Some(&all[at]).filter(|seen| seen.identity == identity)
    }
}

pub struct Watched {
    pub seen: Seen,
    pub task: PathBuf,
    pub first_seen: Instant,
    pub growth: Footprint,
    sizes: Sizes,
}

impl Watched {
    /// Reads everything, and carries on the history of `before` if that is the same program.
    /// None for a kernel thread, or for a process that is gone.
    pub fn read(pid: u32, before: Option<Self>) -> Option<Self> {
        let stat = Stat::of_process(pid).filter(|stat| !stat.kernel && !stat.is_dead())?;
        let (identity, task) = (Identity { pid, started: stat.started }, procfs::task(pid, &stat));
        let (sizes, cgroups) = (Sizes::read(&task)?, procfs::cgroups(&task));
        let cgroup = cgroup::of_memory(&cgroups).map(|(_, path)| path);
        let listed = Listed {
            pid,
            comm: stat.comm,
            running: true,
            threads: stat.threads,
            executable: executable(&task),
            cgroup: cgroup.map(str::to_owned),
            container: cgroup.and_then(container::container_id),
            pod: cgroup.and_then(container::pod_uid),
            ..Listed::default()
        };
        let same = before.filter(|it| it.seen.identity == identity && it.sizes.code == sizes.code);
        let (first_seen, growth) = same.map_or_else(
            || (Instant::now(), Footprint::default()),
            |it| (it.first_seen, it.growth),
        );
        let seen = Seen {
            identity,
            parent: stat.parent,
            cgroups: cgroups.into(),
            listed,
            recent_rate: None,
        };
        Some(Self { seen, task, first_seen, growth, sizes })
    }

    /// Reads only its memory. False if that shows an exec or an exit.
    pub fn update(&mut self) -> bool {
        let sizes = Sizes::read(&self.task).filter(|sizes| sizes.code == self.sizes.code);
        sizes.map(|sizes| self.sizes = sizes).is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.growth.is_still()
    }

    pub fn record(&mut self, seconds: f64, min_growth: u64) {
        self.growth.push(seconds, self.sizes.anonymous, min_growth);
    }

    /// `shared` is the growth of all the processes under its limit.
    pub fn publish(&self, limit: Option<&Limit>, shared: f64) -> Seen {
        let mut seen = self.seen.clone();
        seen.recent_rate = self.growth.recent_rate();
        let (listed, growth) = (&mut seen.listed, &self.growth);
        (listed.resident_bytes, listed.anonymous_bytes) =
            (self.sizes.resident, self.sizes.anonymous);
        listed.anonymous_history = growth.recent();
        listed.resident_growth_bytes_per_second = growth.rate();
        // The daemon grows as its histories fill, and could not trace itself.
        listed.growing = growth.is_growing() && listed.pid != std::process::id();
        listed.limit_bytes = limit.map(|limit| limit.limit_bytes);
        let rate = growth.rate().filter(|_| listed.growing);
        listed.time_to_limit_seconds = rate.and_then(|rate| limit?.seconds_left(rate.max(shared)));
        seen
    }
}
