//! One reading of the target: its pointers first, and then the blocks that they could point to.
//!
//! In that order, a pointer to a block allocated a moment ago still finds its block. The blocks
//! born meanwhile are then read again, since their pages may have been passed too early.

use std::{path::Path, time::Instant};

use anyhow::{Result, ensure};

use super::{
    Block, Heap, Progress, Source, Stage,
    chunks::Walk,
    pointers::{Plausible, Pointers},
    process::Thread,
};
use crate::{
    arch::PAGE,
    memory,
    model::Nanos,
    spans::{self, Span},
    target::{
        Backing, Image, Mapping,
        space::{AddressSpace, Live},
    },
    units,
};

/// What the later stages need of memleak's own memory, at most.
const BYTES_PER_POINTER: u64 = 64;
const BYTES_PER_BLOCK: u64 = 256;
/// Keeps every index of the graph within 32 bits.
const MOST_BYTES: u64 = BYTES_PER_POINTER << 30;

/// What every pass of a scan shares.
pub struct Reading<'a> {
    pub source: &'a dyn Source,
    pub target: &'a Live,
    /// Measured once. What it allows for the graph covers the confirming passes too.
    room: Room,
}

impl<'a> Reading<'a> {
    pub fn new(source: &'a dyn Source, target: &'a Live) -> Self {
        Self { source, target, room: Room::measure() }
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// With its blocks and freed ranges sorted by address.
    pub heap: Heap,
    pub mappings: Vec<Mapping>,
    pub threads: Vec<Thread>,
    pub pointers: Pointers,
    /// The second reading of the young blocks' pages.
    pub late_pointers: Pointers,
    /// glibc's chunks by address.
    pub chunks: Vec<Span>,
    /// Blocks born from then on were allocated while the memory was being read.
    pub young_since: Nanos,
    pub read_bytes: u64,
}

impl Snapshot {
    /// `stopped` is the target's threads, if it stands still.
    pub fn take(
        Reading { source, target, room }: &Reading,
        modules: &[Image],
        stopped: Option<&[Thread]>,
        (pass, progress): (u32, &mut dyn FnMut(Progress)),
    ) -> Result<Self> {
        let began = Instant::now();
        let threads = stopped.map_or_else(|| Thread::observe(target.pid), <[_]>::to_vec);
        let mappings = target.measured_mappings()?;
        let mut snapshot = Self { threads, mappings, young_since: Nanos::MAX, ..Self::default() };
        snapshot.sweep(*target, modules, room, &mut |done, total| {
            progress(Progress {
                stage: Stage::Reading,
                pass,
                done_bytes: done,
                total_bytes: total,
            });
        })?;
        snapshot.heap = source.heap()?;
        room.check(snapshot.pointers.count(), snapshot.heap.blocks.len())?;
        if stopped.is_none() {
            let elapsed = began.elapsed().as_nanos() as Nanos;
            snapshot.young_since = snapshot.heap.now.saturating_sub(elapsed);
            snapshot.read_young(*target)?;
            snapshot.add_threads(Thread::observe(target.pid));
        }
        target.check()?;
        Ok(snapshot)
    }

    fn sweep(
        &mut self,
        target: &dyn AddressSpace,
        modules: &[Image],
        room: &Room,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<()> {
        let data = spans::merge(modules.iter().flat_map(|module| module.data.iter().cloned()));
        let is_data = |mapping: &Mapping| spans::clip(&data, mapping.range.clone()).count() > 0;
        let wanted = |mapping: &&Mapping| {
            let may_point = mapping.writable || mapping.backing != Backing::File;
            mapping.readable && mapping.resident > 0 && (may_point || is_data(mapping))
        };
        let mut wanted: Vec<_> = self.mappings.iter().filter(wanted).collect();
        // Roots come first, so that what they point to exists by the time it is read.
        wanted.sort_by_key(|mapping| !is_data(mapping) && mapping.backing != Backing::Stack);
        let total = wanted.iter().map(|mapping| mapping.resident).sum();
        let (plausible, mut walk) = (plausible(&self.mappings), Walk::default());
        for mapping in wanted {
            walk.enter(&mapping.range, mapping.is_named("[heap]"));
            target.sweep(mapping.range.clone(), &mut |address, words| {
                self.pointers.add(address, words, &plausible);
                if matches!(mapping.backing, Backing::Anonymous | Backing::Heap) {
                    walk.feed(address, words);
                }
                self.read_bytes += words.len() as u64 * 8;
                progress(self.read_bytes.min(total), total);
                room.check(self.pointers.count(), 0)
            })?;
        }
        self.pointers.sort();
        self.chunks = walk.finish();
        Ok(())
    }

    fn read_young(&mut self, target: &dyn AddressSpace) -> Result<()> {
        let blocks = self.heap.blocks.iter().chain(&self.heap.mappings);
        let pages = spans::merge(blocks.filter(|block| self.is_young(block)).map(|block| {
            block.address - block.address % PAGE..block.span().end.next_multiple_of(PAGE)
        }));
        if pages.is_empty() {
            return Ok(());
        }
        let mappings = target.measured_mappings()?;
        let plausible = plausible(&mappings);
        for mapping in mappings.iter().filter(|mapping| mapping.readable && mapping.writable) {
            for span in spans::clip(&pages, mapping.range.clone()) {
                target.sweep(span, &mut |address, words| {
                    self.late_pointers.add(address, words, &plausible);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Adds a second look at the threads. A stack is dead only below where it stood both times.
    fn add_threads(&mut self, later: Vec<Thread>) {
        self.threads.extend(later);
        self.threads.sort_by_key(|thread| thread.tid);
        self.threads.dedup_by(|later, first| {
            let same = later.tid == first.tid;
            if same {
                first.stack_pointer = first.stack_pointer.min(later.stack_pointer);
                first.robust_list = first.robust_list.or(later.robust_list);
            }
            same
        });
    }

    /// Drops all but the pointers to wanted addresses, and the blocks at either end of those.
    pub fn narrow(&mut self, wanted: impl Fn(u64) -> bool) {
        for pointers in [&mut self.pointers, &mut self.late_pointers] {
            // A thread's control block is known by its pointers to itself.
            pointers.retain(|at, value| at == value || at == value + 16 || wanted(value));
        }
        let readings = [&self.pointers, &self.late_pointers];
        self.heap.blocks.retain(|block| {
            let with_slack = block.address..block.span().end + block.size / 4 + 32;
            wanted(block.address)
                || readings.iter().any(|seen| seen.within(with_slack.clone()).next().is_some())
        });
    }

    /// Puts the snapshot in order, once the target may run again.
    pub fn settle(&mut self) {
        self.heap.blocks.sort_unstable_by_key(|block| block.address);
        // Where two overlap, the older was freed unseen.
        self.heap.blocks.dedup_by(|next, kept| {
            let overlaps = next.address < kept.span().end;
            if overlaps && next.born > kept.born {
                *kept = *next;
            }
            overlaps
        });
        self.heap.freed.sort_unstable_by_key(|range| range.start);
        if !self.uses_glibc() {
            self.chunks = Vec::new();
        }
    }

    /// Whether there is room now for a second graph of this size.
    pub fn fits_again(&self) -> bool {
        Room::measure().check(self.pointers.count(), self.heap.blocks.len()).is_ok()
    }

    pub fn uses_glibc(&self) -> bool {
        self.heap.allocators.iter().any(|name| name == "glibc")
    }

    pub fn uses_other_allocator(&self) -> bool {
        self.heap.allocators.iter().any(|name| name != "glibc")
    }

    pub fn is_young(&self, block: &Block) -> bool {
        block.born >= self.young_since
    }

    /// The address and value of every pointer seen in either reading.
    pub fn all_pointers(&self) -> impl Iterator<Item = (u64, u64)> {
        let changed = |&(at, value): &(u64, u64)| self.pointers.get(at) != Some(value);
        self.pointers.iter().chain(self.late_pointers.iter().filter(changed))
    }

    pub fn swapped_bytes(&self) -> u64 {
        self.mappings.iter().filter(|mapping| mapping.readable).map(|mapping| mapping.swap).sum()
    }
}

fn plausible(mappings: &[Mapping]) -> Plausible {
    let user = mappings.iter().filter(|mapping| mapping.backing != Backing::Kernel);
    Plausible::near(user.map(|mapping| mapping.range.clone()))
}

/// The memory that a scan may take without pushing the target, or memleak, out of memory.
struct Room(u64);

impl Room {
    fn measure() -> Self {
        let free = memory::read_limit(Path::new("/proc/self")).map(|limit| limit.free_bytes());
        Self(free.map_or(MOST_BYTES, |free| MOST_BYTES.min(free / 4 * 3)))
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
