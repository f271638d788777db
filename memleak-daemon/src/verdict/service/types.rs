//! Sums the heaps of one role's processes.

use super::{
    life::{Life, Role},
    rows::{by_id, spread, total},
    tally::{Part, Tally, tally},
};
use crate::{
    model::{
        Verdict,
        heap::{Heap, Type},
    },
    verdict::{census::is_garbage, decide::Judgement, reading::Rate, structures::mark_parts},
};

/// A heap that lost this part of its bytes at the end was being cleared.
const SHRUNK: u64 = 32;
/// The heap as a whole is counted in blocks of this size, since many types wander a little.
const HEAP_GRAIN: f64 = (64 << 10) as f64;

fn has_shrunk(heap: &Heap) -> bool {
    let most = heap.used_bytes_series.iter().rev().take(3).max();
    most.is_some_and(|&most| heap.used_bytes < most - most / SHRUNK)
}

pub fn counted(role: &Role) -> (Vec<&Life>, Vec<&Heap>) {
    role.lives.iter().filter_map(|life| Some((life, life.report.heap.as_ref()?))).unzip()
}

pub fn wholes<'a>(lives: &[&'a Life], heaps: &[&'a Heap]) -> Vec<Part<'a>> {
    let part = |(&life, &heap): (&&'a Life, &&'a Heap)| Part {
        life,
        verdict: heap.overall_verdict,
        reason: &heap.reason,
        rate: Rate::of_the_rest(heap),
        is_lost: false,
        series: (&heap.series_seconds, &heap.used_bytes_series),
    };
    lives.iter().zip(heaps).map(part).collect()
}

/// Its rates are an average process's.
pub fn heap(role: &Role) -> Option<Heap> {
    let (lives, heaps) = counted(role);
    let (latest, parent) = (*heaps.last()?, role.parent.as_ref().and_then(|it| it.heap.as_ref()));
    // Such a runtime grows for minutes, and only a process's own verdict allows for that.
    let warming = latest
        .runtime
        .as_ref()
        .is_some_and(|it| it.warms_up())
        .then_some("the runtime may still be warming up");
    let of_type = |kinds: Vec<Option<&Type>>| {
        let part = |place: usize| {
            let absent = Part::absent(lives[place], &heaps[place].series_seconds);
            let Some(kind) = kinds[place] else {
                // It may have had some, and freed them on its way out.
                let was_emptied = lives[place].has_exited() && has_shrunk(heaps[place]);
                return if was_emptied { Part::absent(lives[place], &[]) } else { absent };
            };
            let series =
                (absent.series.0, if is_garbage(kind) { &[][..] } else { &kind.live_bytes_series });
            Part {
                verdict: kind.verdict,
                reason: &kind.reason,
                rate: Rate::of(kind),
                is_lost: kind.scan.unreachable_bytes > Some(0),
                series,
                ..absent
            }
        };
        let says = |it: &&&Type| {
            (it.scan.detail.is_some(), it.main_holder().is_some_and(|it| it.gained_bytes > Some(0)))
        };
        let example = *kinds.iter().flatten().max_by_key(says)?;
        let block = example.live_bytes as f64 / example.live_objects.max(1) as f64;
        let Tally { judgement: Judgement { verdict, reason, rate }, is_common } =
            tally(role, &Vec::from_iter((0..lives.len()).map(part)), block, |_| warming);
        let total = |figure: fn(&Type) -> u64| {
            let shared = parent
                .and_then(|it| it.types.iter().find(|it| it.id == example.id))
                .map_or(0, figure);
            total(role, &lives, is_common, shared, |place| kinds[place].map_or(0, figure))
        };
        let mut kind = Type {
            verdict,
            reason,
            growth_bytes_per_second: rate.value,
            growth_uncertainty_bytes_per_second: rate.uncertainty,
            growth_is_lower_bound: rate.at_least,
            growth_objects_per_second: rate.value / block.max(1.0),
            live_bytes: total(|it| it.live_bytes),
            live_objects: total(|it| it.live_objects),
            live_bytes_series: Vec::new(),
            ages: Vec::new(),
            examples: Vec::new(),
            sites: Vec::new(),
            ..example.clone()
        };
        spread(&mut kind.scan.held_by, example.live_bytes, kind.live_bytes);
        Some(kind)
    };
    let all = by_id(&lives, |it| it.heap.as_ref().map_or(&[], |heap| &heap.types), |it| &it.id);
    let types = Vec::from_iter(all.filter_map(of_type));
    // The whole has the growth of its types in it.
    let grain = if types.iter().any(|it| it.verdict <= Verdict::Suspect) {
        f64::INFINITY
    } else {
        HEAP_GRAIN
    };
    let Judgement { verdict, reason, rate } =
        tally(role, &wholes(&lives, &heaps), grain, |_| warming).judgement;
    let total = |figure: fn(&Heap) -> u64| {
        total(role, &lives, true, parent.map_or(0, figure), |it| figure(heaps[it]))
    };
    let mut heap = Heap {
        used_bytes: total(|it| it.used_bytes),
        used_objects: total(|it| it.used_objects),
        censuses: heaps.iter().map(|it| it.censuses).fold(0, u64::saturating_add),
        overall_verdict: verdict,
        reason,
        overall_growth_bytes_per_second: rate.value,
        overall_growth_uncertainty_bytes_per_second: rate.uncertainty,
        overall_growth_is_lower_bound: rate.at_least,
        runtime: latest.runtime.clone(),
        types,
        ..Heap::default()
    };
    mark_parts(&mut heap, lives.last()?.report.duration_seconds);
    Some(heap)
}
