//! What changed between two censuses, by type.

use serde::Serialize;

use super::{pair, side::minus};
use crate::{
    model::{
        Verdict,
        heap::{Heap, Type},
    },
    report::filter::Limits,
};

#[derive(Debug, Serialize)]
pub struct HeapChange {
    /// False if either census left something unread.
    pub exact: bool,
    pub used_bytes_change: i64,
    pub used_objects_change: i64,
    pub free_bytes_change: i64,
    pub free_resident_bytes_change: i64,
    /// Those whose live figures changed, most grown first.
    pub types: Vec<TypeChange>,
    pub omitted_types: usize,
}

#[derive(Debug, Serialize)]
pub struct TypeChange {
    pub id: String,
    pub name: Option<String>,
    /// Its name or else its size, and what points to it.
    pub label: String,
    pub allocator: String,
    pub block_bytes: u64,
    pub old_live_bytes: u64,
    pub new_live_bytes: u64,
    pub live_bytes_change: i64,
    pub live_objects_change: i64,
    pub old_growth_bytes_per_second: f64,
    pub new_growth_bytes_per_second: f64,
    /// In the newer report; null if that lacks the type.
    pub verdict: Option<Verdict>,
}

impl HeapChange {
    pub fn between(old: &Heap, new: &Heap, limits: Limits) -> Self {
        let mut types: Vec<_> = pair::types(old, new).into_iter().filter_map(change).collect();
        types.sort_by_key(|kind| std::cmp::Reverse(kind.live_bytes_change));
        let size = |kind: &TypeChange| (kind.live_bytes_change as f64).abs();
        let whole = types.iter().map(size).sum();
        Self {
            exact: old.exact && new.exact,
            used_bytes_change: minus(new.used_bytes, old.used_bytes),
            used_objects_change: minus(new.used_objects, old.used_objects),
            free_bytes_change: minus(new.free_bytes, old.free_bytes),
            free_resident_bytes_change: minus(new.free_resident_bytes, old.free_resident_bytes),
            omitted_types: limits.cut(&mut types, whole, size).len(),
            types,
        }
    }
}

fn change((old, new): (Option<&Type>, Option<&Type>)) -> Option<TypeChange> {
    let either = new.or(old)?;
    let live = |kind: Option<&Type>| kind.map_or((0, 0), |it| (it.live_bytes, it.live_objects));
    let (before, after) = (live(old), live(new));
    (before != after).then(|| TypeChange {
        id: either.id.clone(),
        name: either.name.clone(),
        label: either.label(),
        allocator: either.allocator.clone(),
        block_bytes: either.block_bytes,
        old_live_bytes: before.0,
        new_live_bytes: after.0,
        live_bytes_change: minus(after.0, before.0),
        live_objects_change: minus(after.1, before.1),
        old_growth_bytes_per_second: old.map_or(0.0, |kind| kind.growth_bytes_per_second),
        new_growth_bytes_per_second: new.map_or(0.0, |kind| kind.growth_bytes_per_second),
        verdict: new.map(|kind| kind.verdict),
    })
}

/// The newer heap, counting as used only what each type gained.
pub fn gained(old: &Heap, new: &Heap) -> Heap {
    let gain = |(old, new): (Option<&Type>, Option<&Type>)| {
        let mut kind = new?.clone();
        kind.live_bytes = kind.live_bytes.saturating_sub(old.map_or(0, |old| old.live_bytes));
        kind.live_objects = kind.live_objects.saturating_sub(old.map_or(0, |old| old.live_objects));
        kind.scan.unreachable_bytes = kind.scan.unreachable_bytes.min(Some(kind.live_bytes));
        (kind.live_bytes > 0).then_some(kind)
    };
    let types: Vec<_> = pair::types(old, new).into_iter().filter_map(gain).collect();
    let sum = |figure: fn(&Type) -> u64| types.iter().map(figure).fold(0, u64::saturating_add);
    let (used_bytes, used_objects) = (sum(|kind| kind.live_bytes), sum(|kind| kind.live_objects));
    Heap { used_bytes, used_objects, types, exact: old.exact && new.exact, ..new.clone() }
}
