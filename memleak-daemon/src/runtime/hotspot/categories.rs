//! The VM's memory by the categories of its own Native Memory Tracking.

use super::{classes::Classes, fields::offset_of, objects::Objects, roots, vm::Vm};
use crate::{
    model::runtime::{Area, Use},
    runtime::{
        areas::Division,
        memory::{Memory, Paged},
    },
    spans::{self, Span},
};

/// What the VM reserves at a time for all that describes a class but its record.
const NODE: u64 = 64 << 20;
const ARCHIVE: u64 = 16 << 20;

pub fn divide(
    memory: &mut Paged,
    vm: &Vm,
    classes: &Classes,
    malloc: &[Span],
) -> Option<Vec<Area>> {
    // Z maps its heap in its own way, and keeps more than an address in a reference.
    let objects = Objects::of(memory, vm).filter(|_| !vm.is_set(memory, "UseZGC"))?;
    let code = vm.word(memory, 0, "CodeCache::_low_bound")?
        ..vm.word(memory, 0, "CodeCache::_high_bound")?;
    let stacks = roots::threads(memory, vm).into_iter().map(|thread| thread.stack).collect();
    let buffers = direct_bytes(memory, vm, classes, &objects).unwrap_or(0);
    let class_space = vm.word(memory, 0, "CompressedClassSpaceSize").unwrap_or(0);
    let mut division = Division::new(memory.pages, memory.images);
    division.claim(Use::Heap, [objects.heap]);
    division.claim(Use::CodeCache, [code]);
    division.claim_malloc(malloc, Some(buffers));
    division.claim_stacks(stacks);
    let records = classes.all.keys().map(|&address| (address, class_space));
    let pools = classes.all.values().filter_map(|class| Some((class.pool?, NODE)));
    let metaspace = metaspace(&division, vm.version, records.chain(pools));
    division.claim(Use::Metaspace, metaspace);
    let mut areas = division.finish(Use::Collector);
    // The VM counts as committed only the part of a stack that has been used, and its guard.
    for stacks in areas.iter_mut().filter(|area| area.category == Use::Threads) {
        stacks.committed_bytes =
            stacks.resident_bytes + stacks.reserved_bytes - stacks.committed_bytes;
    }
    Some(areas)
}

/// The VM does not export where its metaspace is, so that is found from what lies in it. Each of
/// those comes with the most that is reserved around it.
fn metaspace(
    division: &Division,
    version: u64,
    known: impl Iterator<Item = (u64, u64)>,
) -> Vec<Span> {
    // From JDK 16 on it is handed out in aligned chunks, of which any part may be committed.
    let chunk: u64 = match version {
        ..16 => 1,
        16..20 => 4 << 20,
        20.. => 16 << 20,
    };
    let usable = Vec::from_iter(
        division.left.iter().flat_map(|it| spans::clip(&division.accessible, it.clone())),
    );
    let reserved = spans::subtract(&division.left, usable.iter().cloned());
    let mut found = Vec::from_iter(known.filter_map(|(address, most)| {
        let run = spans::find(&usable, address, |span| span)?;
        let start = address / chunk * chunk;
        Some(if chunk == 1 { (run.start, run.end, most) } else { (start, start + chunk, most) })
    }));
    found.sort_unstable();
    found.dedup();
    let with_reserve = |(start, end, most): (u64, u64, u64)| {
        let after = spans::find(&reserved, end, |span| span).map_or(end, |span| span.end);
        // The archive of the JDK's classes has its own reserve right before the records.
        let before = spans::find(&reserved, start.wrapping_sub(1), |span| span)
            .filter(|span| most != NODE && start - span.start < ARCHIVE);
        before.map_or(start, |span| span.start)..after.min(start.saturating_add(most)).max(end)
    };
    found.into_iter().map(with_reserve).collect()
}

/// By the JDK's own count. `None` until it has made a direct buffer.
fn direct_bytes(memory: &mut Paged, vm: &Vm, classes: &Classes, objects: &Objects) -> Option<u64> {
    let (bits, class) = classes.named("java.nio.Bits")?;
    let field = objects.reference(memory, class.mirror, 8)?
        + offset_of(memory, vm, bits, "RESERVED_MEMORY")?;
    let counter = objects.reference(memory, field, objects.width())?;
    let class = objects.class(memory, counter)?;
    let value = offset_of(memory, vm, class, "value")?;
    memory.word(counter + value)
}
