//! Divides the threads' memory into live stack, dead stack and thread-local storage.

use super::{kinds::Area, records};
use crate::{
    arch::Doing,
    scan::{process::Thread, snapshot::Snapshot},
    spans::{self, Span},
    target::{Image, Mapping},
};

/// The areas, most trusted first. `made` is the mappings that `pthread_create` made, by address.
pub fn areas(snapshot: &Snapshot, modules: &[Image], made: &[Span]) -> Vec<(Span, Area)> {
    let tls_size = records::tls_size(modules);
    let (mut areas, mut dead, mut anchors) = (Vec::new(), Vec::new(), Vec::new());
    // A coroutine that runs on a local array has live frames below its stack pointer.
    let may_nest = modules.iter().any(|module| module.makes_contexts);
    for (place, thread) in snapshot.threads.iter().enumerate() {
        let record = records::of_thread(snapshot, thread, tls_size);
        let pointer = record.as_ref().map(|record| record.inside);
        anchors.push(pointer.or(thread.stack_pointer));
        if let Some((record, home)) = record.zip(pointer.and_then(|at| mapping(snapshot, at))) {
            // Its bounds are a guess, so the stack may really begin within them.
            let span = record.span.start.max(home.range.start)..record.span.end.min(home.range.end);
            areas.push((span, Area::Tls { thread: place, pointer: record.pointer }));
        }
        let Some(stack) = own_stack(snapshot, thread, pointer, made) else { continue };
        let top = thread.stack_pointer.filter(|top| stack.contains(top) && !may_nest);
        let live = top.map_or(stack.start, |top| {
            let exiting = thread.system_call == Some(Doing::EndingProcess);
            let below_exit = exiting.then(|| below_exit(snapshot, modules, top..stack.end));
            below_exit
                .map_or(top.saturating_sub(snapshot.isa.red_zone), |found| found.unwrap_or(top))
        });
        areas.push((live.max(stack.start)..stack.end, Area::Stack { thread: place }));
        dead.push(stack);
    }
    // glibc keeps the stacks of ended threads for reuse, and only their control blocks matter.
    if let Some(mut anchors) = anchors.into_iter().collect::<Option<Vec<_>>>() {
        anchors.sort_unstable();
        let used = |stack: &Span| {
            let next = anchors.get(anchors.partition_point(|&anchor| anchor < stack.start));
            next.is_some_and(|anchor| stack.contains(anchor))
        };
        for stack in made.iter().filter(|stack| !used(stack)) {
            if let Some(block) = records::atop(snapshot, stack, tls_size) {
                areas.push((block..stack.end, Area::EndedThread));
                dead.push(stack.clone());
            }
        }
    }
    areas.extend(dead.into_iter().map(|stack| (stack, Area::Dead)));
    areas
}

fn mapping(snapshot: &Snapshot, address: u64) -> Option<&Mapping> {
    spans::find(&snapshot.mappings, address, |mapping| &mapping.range)
}

/// The stack that the thread was given, unless it lies among other data. A coroutine's stack is
/// never one: what lies below it need not be dead.
fn own_stack(
    snapshot: &Snapshot,
    thread: &Thread,
    pointer: Option<u64>,
    made: &[Span],
) -> Option<Span> {
    let anchor = pointer.or(thread.stack_pointer);
    if let Some(stack) = anchor.and_then(|anchor| spans::find(made, anchor, |stack| stack)) {
        return Some(stack.clone());
    }
    if thread.tid == snapshot.heap.pid {
        let main = snapshot.mappings.iter().rfind(|mapping| mapping.is_named("[stack]"))?;
        return Some(main.range.clone());
    }
    let home = mapping(snapshot, pointer?)?;
    let below = mapping(snapshot, home.range.start.checked_sub(1)?);
    let guarded = below.is_some_and(Mapping::is_guard);
    let start = if guarded { home.range.start } else { thread.stack_pointer? };
    let start = start.saturating_sub(if guarded { 0 } else { snapshot.isa.red_zone });
    (home.range.start..pointer?).contains(&start).then_some(start..pointer?)
}

/// The frames of `exit` lie where the program's own were, and their unused slots still show those.
/// Only the registers that its callee saved, beside the return address, are live.
fn below_exit(snapshot: &Snapshot, modules: &[Image], stack: Span) -> Option<u64> {
    let exits: Vec<_> = modules.iter().filter_map(|module| module.exit.as_ref()).collect();
    let returns = |value: u64| exits.iter().any(|exit| exit.start < value && value <= exit.end);
    let (slot, _) = snapshot.pointers.within(stack.clone()).find(|(_, value)| returns(*value))?;
    // Where a call pushes that address, they are pushed after it. Elsewhere they lie above it.
    Some((slot - snapshot.isa.preserved_registers() * snapshot.isa.pushed()).max(stack.start))
}
