//! Which objects stay where they are when the young ones are collected.

use std::{thread, time::Duration};

use super::{
    objects::{Objects, region},
    vm::Vm,
};
use crate::{
    runtime::memory::{Memory, Paged},
    spans::{self, Span},
};

const MOST_REGIONS: u64 = 1 << 16;
/// A collection is waited for so many times, for that long.
const PATIENCE: (u32, Duration) = (2000, Duration::from_millis(1));
const STRANGERS: [(&str, &str); 5] = [
    ("UseParallelGC", "Parallel"),
    ("UseZGC", "Z"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseEpsilonGC", "Epsilon"),
];

#[derive(Default)]
pub struct Generations {
    /// How many collections there had been, and in the high half how many of the whole heap.
    collections: u64,
    /// The address of that.
    counter: u64,
    pub old: Vec<Span>,
    /// The part of that which some collections empty. Large objects are only freed.
    movable: Vec<Span>,
}

/// Its error is a clause.
pub fn check(memory: &mut Paged, vm: &Vm) -> Result<(), String> {
    if vm.is_set(memory, "UseG1GC") || vm.is_set(memory, "UseSerialGC") {
        return Ok(());
    }
    let name = STRANGERS.iter().find(|it| vm.is_set(memory, it.0)).map_or("chosen", |it| it.1);
    Err(format!("the {name} collector is not understood; G1 and the serial collector are"))
}

impl Generations {
    /// It waits for a collection to end, and has the heap read afresh.
    pub fn read(memory: &mut Paged, vm: &Vm, objects: &Objects) -> Option<Self> {
        let counter = vm.at(objects.record, "CollectedHeap::_total_collections")?;
        let active =
            vm.at(objects.record, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active")?;
        for _ in 0..PATIENCE.0 {
            if memory.pages.peek(active).is_none_or(|it| it as u8 == 0) {
                break;
            }
            thread::sleep(PATIENCE.1);
        }
        let collections = memory.pages.peek(counter)?;
        memory.pages.forget(0..1 << 56);
        let mut own = Self { collections, counter, ..Self::default() };
        match vm.is_set(memory, "UseG1GC") {
            true => own.read_regions(memory, vm, objects)?,
            false => {
                let old = vm.word(
                    memory,
                    objects.record,
                    "SerialHeap::_old_gen|GenCollectedHeap::_old_gen",
                )?;
                own.old.push(region(memory, vm, vm.at(old, "Generation::_reserved")?)?);
            }
        }
        Some(own)
    }

    fn read_regions(&mut self, memory: &mut Paged, vm: &Vm, objects: &Objects) -> Option<()> {
        // The names gained a prefix in JDK 23 and 24.
        let get = |name: &str| vm.get(&format!("G1{name}|{name}"));
        let table = vm
            .at(objects.record, "G1CollectedHeap::_hrm")?
            .wrapping_add(get("HeapRegionManager::_regions")?);
        let first = vm.word(memory, table, "G1HeapRegionTable::_base")?;
        let count = vm.word(memory, table, "G1HeapRegionTable::_length")?.min(MOST_REGIONS);
        let size = memory.word(get("HeapRegion::GrainBytes")?).filter(|&size| size < 1 << 32)?;
        let tag = get("HeapRegion::_type")?.wrapping_add(get("HeapRegionType::_tag")?);
        let (old, large) = (get("HeapRegionType::OldMask")?, get("HeapRegionType::HumongousMask")?);
        let fixed = large | get("HeapRegionType::ArchiveMask").unwrap_or(0);
        for nth in 0..count {
            let record = memory.field(first, 8 * nth);
            let tag = if record == 0 { 0 } else { memory.int(record, tag).unwrap_or(0) };
            let span = objects.heap.start + nth * size..objects.heap.start + (nth + 1) * size;
            self.old.extend((tag & (old | fixed) != 0).then(|| span.clone()));
            self.movable.extend((tag & old != 0).then_some(span));
        }
        (self.old, self.movable) =
            (spans::merge(self.old.drain(..)), spans::merge(self.movable.drain(..)));
        Some(())
    }

    /// Whether a collection has begun since it was read.
    pub fn is_stale(&self, memory: &mut Paged) -> bool {
        memory.pages.peek(self.counter).is_some_and(|now| now != self.collections)
    }

    /// Whether old objects may have moved since an `earlier` reading.
    pub fn has_moved_since(&self, earlier: &Self) -> bool {
        self.collections >> 32 != earlier.collections >> 32
            || !spans::subtract(&earlier.movable, self.movable.iter().cloned()).is_empty()
    }
}
