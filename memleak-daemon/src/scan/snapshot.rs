//! One reading of the target: its pointers, its threads, and the blocks that it had.

use anyhow::Result;

use super::{
    chunks::Walk,
    counted::{self, Counted},
    heap::{Block, Heap},
    pointers::{Plausible, Pointers},
    process::Thread,
};
use crate::{
    arch::{Isa, PAGE},
    model::Nanos,
    spans::{self, Span},
    target::{Backing, Image, Mapping, space::AddressSpace},
};

#[derive(Default)]
pub struct Snapshot {
    pub isa: &'static Isa,
    /// With its blocks and freed ranges sorted by address.
    pub heap: Heap,
    pub counted: Counted,
    pub mappings: Vec<Mapping>,
    pub threads: Vec<Thread>,
    pub pointers: Pointers,
    /// The second reading of the young blocks' pages.
    pub late_pointers: Pointers,
    /// glibc's chunks by address, where no census gives them.
    pub chunks: Vec<Span>,
    /// Blocks born from then on were allocated while the memory was being read.
    pub young_since: Nanos,
    pub read_bytes: u64,
}

impl Snapshot {
    /// `progress` gets how many pointers there are so far, the bytes read, and the bytes to read.
    pub fn sweep(
        &mut self,
        target: &dyn AddressSpace,
        modules: &[Image],
        progress: &mut dyn FnMut(usize, u64, u64) -> Result<()>,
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
        let (plausible, mut walk) =
            (plausible(&self.mappings, self.address_mask()), Walk::default());
        for mapping in wanted {
            walk.enter(&mapping.range, mapping.is_named("[heap]"));
            target.sweep(mapping.range.clone(), &mut |address, words| {
                self.pointers.add(address, words, &plausible);
                if matches!(mapping.backing, Backing::Anonymous | Backing::Heap) {
                    walk.feed(address, words);
                }
                self.read_bytes += words.len() as u64 * 8;
                progress(self.pointers.count(), self.read_bytes.min(total), total)
            })?;
        }
        self.pointers.sort();
        self.chunks = walk.finish();
        Ok(())
    }

    pub fn read_young(&mut self, target: &dyn AddressSpace) -> Result<()> {
        let blocks = self.heap.blocks.iter().chain(&self.heap.mappings);
        let pages = spans::merge(blocks.filter(|block| self.is_young(block)).map(|block| {
            block.address - block.address % PAGE..block.span().end.next_multiple_of(PAGE)
        }));
        if pages.is_empty() {
            return Ok(());
        }
        let mappings = target.measured_mappings()?;
        let plausible = plausible(&mappings, self.address_mask());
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
    pub fn add_threads(&mut self, later: Vec<Thread>) {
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
            pointers.retain(|at, value| {
                [value, value + 16, value.wrapping_sub(8)].contains(&at) || wanted(value)
            });
        }
        let readings = [&self.pointers, &self.late_pointers];
        let matters = |span: Span| {
            wanted(span.start) || readings.iter().any(|it| it.within(span.clone()).next().is_some())
        };
        self.heap.blocks.retain(|it| matters(it.address..it.span().end + it.size / 4 + 32));
        self.counted.blocks.retain(|block| matters(counted::span(block)));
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
        for span in &self.counted.records {
            self.pointers.erase(span);
            self.late_pointers.erase(span);
        }
        self.counted.settle(&mut self.heap, |block| block.born >= self.young_since);
        let (glibc, whole) = (self.uses_glibc(), self.heap.whole);
        self.chunks.retain(|chunk| glibc && (whole || !self.counted.covers(chunk.start)));
        self.chunks.shrink_to_fit();
    }

    /// The census, where it says which blocks there are. Of a whole trace it only names the types.
    pub fn census(&self) -> Option<&Counted> {
        Some(&self.counted).filter(|counted| !self.heap.whole && !counted.territory.is_empty())
    }

    /// What is left of a pointer without any tag or signature.
    pub fn address_mask(&self) -> u64 {
        self.isa.address_mask(self.mappings.last().map_or(u64::MAX, |it| it.range.end - 1))
    }

    pub fn block_count(&self) -> usize {
        self.heap.blocks.len().max(self.counted.blocks.len())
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

fn plausible(mappings: &[Mapping], mask: u64) -> Plausible {
    let user = mappings.iter().filter(|mapping| mapping.backing != Backing::Kernel);
    Plausible::near(user.map(|mapping| mapping.range.clone()), mask)
}
