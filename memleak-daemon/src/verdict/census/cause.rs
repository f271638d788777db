//! Says where a process's growth is or, with none, where most of its memory is.

use super::{rollup::leads, runtime};
use crate::{
    heap::remedy::remedy as remedy_for,
    model::{
        Cause, Kind, Process, Verdict,
        heap::Heap,
        memory::{Category, Resident, Usage},
        runtime::Use,
    },
    target::Family,
};

/// A cause holds at least this share of the memory, or of its growth.
const MOST: f64 = 0.5;
/// Less free memory than this is the ordinary slack of an allocator, whatever its share.
const LEAST_FREE: u64 = 8 << 20;

/// The process has its verdict, and its history of resident memory.
pub fn cause(process: &Process) -> Option<Cause> {
    let site = process.sites.first().filter(|site| site.verdict == process.trend.verdict);
    let by_heap = process.heap.as_ref().is_some_and(|heap| heap.verdict <= Verdict::Suspect);
    let has_most = |heap: &Heap| heap.verdict == process.trend.verdict && runtime::has_most(heap);
    let is_the_runtimes = by_heap && process.heap.as_ref().is_some_and(has_most);
    match (process.trend.verdict, process.trend.unexplained_growth, site) {
        (Verdict::Stable | Verdict::Unknown, ..) => largest(process, held(process, false)),
        (Verdict::Suspect, Some(_), _) if !is_the_runtimes => largest(process, held(process, true)),
        _ if is_the_runtimes => Some(Cause::RuntimeHeap),
        _ if by_heap && leads(process) => Some(Cause::Leak),
        (.., Some(site)) if site.maps_thread_stacks() => Some(Cause::Threads),
        (.., Some(site)) if site.kind == Kind::Mmap => Some(Cause::Mappings),
        _ => Some(Cause::Leak),
    }
}

fn largest(process: &Process, parts: Option<[(Option<Cause>, f64); 6]>) -> Option<Cause> {
    let parts = parts?;
    let whole: f64 = parts.iter().map(|part| part.1.max(0.0)).sum();
    let (cause, bytes) = parts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let slight = process.heap.as_ref().is_none_or(|heap| heap.free_resident_bytes < LEAST_FREE);
    cause.filter(|&cause| bytes > MOST * whole && !(cause == Cause::Allocator && slight))
}

/// The bytes that each cause holds, or has `gained` since the first look.
fn held(process: &Process, gained: bool) -> Option<[(Option<Cause>, f64); 6]> {
    let memory = &process.memory;
    let less = |first: u64, last: u64| last as f64 - if gained { first as f64 } else { 0.0 };
    let of_heap = |series: fn(&Heap) -> &Vec<u64>, now: fn(&Heap) -> u64| {
        let figure = |heap| less(series(heap).first().copied().unwrap_or(now(heap)), now(heap));
        process.heap.as_ref().map_or(0.0, figure)
    };
    let types = process.heap.iter().flat_map(|heap| &heap.types).filter(|kind| kind.is_collected());
    let collected = types.map(|it| {
        less(it.live_bytes_series.first().copied().unwrap_or(it.live_bytes), it.live_bytes)
    });
    let used =
        of_heap(|heap| &heap.used_bytes_series, |heap| heap.used_bytes) - collected.sum::<f64>();
    let area = process.heap.as_ref().and_then(|heap| Some(heap.runtime.as_ref()?.area(Use::Heap)));
    let own = area.map_or(0.0, |area| match gained {
        true => area.resident_growth_bytes_per_second.unwrap_or(0.0) * process.duration_seconds,
        false => area.resident_bytes as f64,
    });
    let free = of_heap(|heap| &heap.free_resident_bytes_series, |heap| heap.free_resident_bytes);
    let Some((first, last)) = memory.resident_series.first().zip(memory.resident_series.last())
    else {
        // A core dump tells only of its heap.
        let parts = [
            (Some(Cause::Leak), used),
            (Some(Cause::Allocator), free),
            (Some(Cause::RuntimeHeap), own),
            (None, 0.0),
            (None, 0.0),
            (None, 0.0),
        ];
        return process.heap.as_ref().map(|_| parts);
    };
    let total =
        |figure: fn(&Resident) -> u64| less(figure(&first.resident), figure(&last.resident));
    let ends = memory.category_series.first().zip(memory.category_series.last());
    let stacks = ends.map_or(0.0, |(first, last)| {
        let [first, last] =
            [first, last].map(|it| Usage::of(Category::ThreadStacks, &it.categories));
        less(first.resident_bytes, last.resident_bytes)
    });
    // Blocks that were never touched take no memory.
    let room = (total(Resident::held_bytes) - stacks - free - own).max(0.0);
    let used = used.clamp(0.0, room);
    // Without a whole census, the rest may be heap as well.
    let known = process.heap.as_ref().is_some_and(|heap| heap.exact);
    Some([
        (Some(Cause::Leak), used),
        (Some(Cause::Allocator), free),
        (Some(Cause::RuntimeHeap), own),
        (Some(Cause::Threads), stacks),
        (Some(Cause::Files), total(|resident| resident.file_bytes)),
        (known.then_some(Cause::Mappings), room - used),
    ])
}

/// What to do about the free memory of the allocator that keeps the most.
pub fn remedy(heap: &Heap, pid: u32) -> Option<String> {
    let keeper = heap.allocators.iter().max_by_key(|allocator| allocator.free_resident_bytes)?;
    let releasable = heap.returnable_bytes as f64 > MOST * heap.free_resident_bytes as f64;
    let remedy = remedy_for(Family::named(&keeper.name)?, releasable)?;
    Some(remedy.replace("PID", &pid.to_string()))
}
