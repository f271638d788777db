//! What a census says first.

use crate::{
    model::{Process, heap::Heap},
    report::text::style::{Style, clipped, percent, say, size},
};

pub fn headline(process: &Process) -> String {
    let Some(heap) = &process.heap else { return "unknown; its heap could not be read".to_owned() };
    let largest = heap.types.iter().max_by_key(|kind| kind.live_bytes).map(|kind| {
        let share = percent(kind.live_bytes as f64, heap.used_bytes as f64);
        format!(", {share} of it in {}", clipped(&kind.label(), 160))
    });
    format!("{} of heap is in use{}", size(heap.used_bytes), largest.unwrap_or_default())
}

pub fn findings(out: &mut String, _: &Process, _: &Heap, style: Style) {
    say!(out, "{}", style.dim("One census cannot tell a leak from a large heap."));
}
