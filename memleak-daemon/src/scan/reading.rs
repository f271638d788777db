//! Takes snapshot after snapshot of the target: its pointers first, and then the blocks that they
//! could point to.
//!
//! In that order, a pointer to a block allocated a moment ago still finds its block. The blocks
//! born meanwhile are then read again, since their pages may have been passed too early.

use std::{sync::Arc, time::Instant};

use anyhow::{Result, ensure};

use super::{
    counted::Counted,
    graph::Graph,
    process::Thread,
    progress::{Progress, Stage},
    snapshot::Snapshot,
    source::{Sight, Source},
};
use crate::{
    heap::{Counter, FINDERS, Wanted},
    memory,
    model::{Nanos, Site},
    runtime,
    target::{Image, space::AddressSpace},
    units,
};

/// What the later stages need of memleak's own memory, at most.
const BYTES_PER_POINTER: u64 = 64;
const BYTES_PER_BLOCK: u64 = 256;
/// Keeps every index of the graph within 32 bits.
const MOST_BYTES: u64 = BYTES_PER_POINTER << 30;

pub struct Reading<'a> {
    pub space: &'a dyn AddressSpace,
    pub modules: Arc<[Image]>,
    /// Every site that a snapshot so far names.
    pub sites: Vec<Site>,
    pub passes: u32,
    /// Whether some pass could tell all cached blocks from used ones.
    pub caches_read: bool,
    /// Whether the census was given up for lack of memory.
    pub cramped: bool,
    source: &'a dyn Source,
    /// With how many blocks it found before the first pass.
    counter: Option<(Counter, usize)>,
    /// Measured once. What it allows for the graph covers the confirming passes too.
    room: Room,
    progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Reading<'a> {
    pub fn new(
        source: &'a dyn Source,
        space: &'a dyn AddressSpace,
        modules: Arc<[Image]>,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Result<Self> {
        // A first census finds the allocators before any pause, and says how large the next will be.
        let count = |mut counter: Counter| {
            let types = counter.take(space, Wanted::default())?.types;
            anyhow::Ok((counter, types.iter().map(|count| count.objects as usize).sum()))
        };
        let counter = (source.sight() != Sight::Probes)
            .then(|| Counter::new(FINDERS, modules.clone()).knowing(runtime::FINDERS, false));
        let (counter, room) = (counter.map(count).transpose()?, Room::measure());
        let (sites, passes, caches_read, cramped) = Default::default();
        Ok(Self {
            space,
            modules,
            sites,
            passes,
            caches_read,
            cramped,
            source,
            counter,
            room,
            progress,
        })
    }

    /// `stopped` is the target's threads, if it stands still.
    pub fn read(&mut self, stopped: Option<&[Thread]>) -> Result<Snapshot> {
        let (began, pid, pass) = (Instant::now(), self.source.pid(), self.passes + 1);
        let threads = stopped.map_or_else(|| Thread::observe(pid), <[_]>::to_vec);
        let mappings = self.space.measured_mappings()?;
        let mut snapshot = Snapshot {
            isa: self.space.isa(),
            threads,
            mappings,
            young_since: Nanos::MAX,
            ..Snapshot::default()
        };
        snapshot.sweep(self.space, &self.modules, &mut |pointers, done_bytes, total_bytes| {
            (self.progress)(Progress { stage: Stage::Reading, pass, done_bytes, total_bytes });
            self.room.check(pointers, 0)
        })?;
        let pointers = snapshot.pointers.count();
        if let Some((counter, blocks)) = &mut self.counter {
            match self.room.check(pointers, *blocks) {
                Ok(()) => snapshot.counted = Counted::take(counter, self.space)?,
                Err(error) if pass > 1 || self.source.sight() == Sight::Census => {
                    return Err(error);
                }
                Err(_) => (self.counter, self.cramped) = (None, true),
            }
        }
        snapshot.heap = self.source.heap()?;
        self.room.check(pointers, snapshot.heap.blocks.len())?;
        snapshot.heap.whole &= !self.modules.iter().any(|module| module.allocates_unseen);
        if !snapshot.heap.whole {
            snapshot.heap.allocators.extend(snapshot.counted.allocators.clone());
        }
        if stopped.is_none() {
            let elapsed = began.elapsed().as_nanos() as Nanos;
            snapshot.young_since = snapshot.heap.now.saturating_sub(elapsed);
            snapshot.read_young(self.space)?;
            snapshot.add_threads(Thread::observe(pid));
        }
        self.space.check()?;
        self.caches_read |= !snapshot.counted.caches_unread;
        self.passes = pass;
        Ok(snapshot)
    }

    /// It may wait for the sites' names, so the target must not be paused.
    pub fn link(&mut self, snapshot: Snapshot, weak: &[String]) -> Graph {
        (self.progress)(Progress::at(Stage::Linking, self.passes));
        let mut blocks = snapshot.heap.blocks.iter().chain(&snapshot.heap.mappings);
        if self.passes == 1 || blocks.any(|block| block.site as usize >= self.sites.len()) {
            self.sites = self.source.sites();
        }
        Graph::new(snapshot, &self.modules, &self.sites, weak)
    }

    /// Whether there is room now for a second graph of this size.
    pub fn has_room_for(snapshot: &Snapshot) -> bool {
        Room::measure().check(snapshot.pointers.count(), snapshot.block_count()).is_ok()
    }
}

/// The memory that a scan may take without pushing the target, or memleak, out of memory.
struct Room(u64);

impl Room {
    fn measure() -> Self {
        Self(memory::spare_bytes().min(MOST_BYTES))
    }

    fn check(&self, pointers: usize, blocks: usize) -> Result<()> {
        ensure!(
            pointers as u64 * BYTES_PER_POINTER + blocks as u64 * BYTES_PER_BLOCK <= self.0,
            "the scan would need more than the {} of memory that it can safely take\n\
             Free some memory, raise memleak's own limit, or scan earlier in the leak.",
            units::bytes(self.0 as f64)
        );
        Ok(())
    }
}
