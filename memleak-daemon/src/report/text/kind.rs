//! One type's evidence, whatever its verdict.

use super::style::{counted, percent, rate, say, size, sparkline};
use crate::{
    model::{
        heap::{Heap, Type},
        trend::span,
    },
    units::printable,
};

pub fn render_type(heap: &Heap, kind: &Type) -> String {
    let mut out = String::new();
    say!(
        out,
        "{}  {} type {}",
        printable(&kind.title()),
        printable(&kind.allocator),
        printable(&kind.id)
    );
    say!(out, "  Verdict:  {}; {}", kind.verdict, printable(&kind.reason));
    let (blocks, share) = (
        counted(kind.live_objects, "block"),
        percent(kind.live_bytes as f64, heap.used_bytes as f64),
    );
    let (live, each) = (size(kind.live_bytes), size(kind.block_bytes));
    say!(out, "  Live:     {live} in {blocks} of {each}, {share} of the heap");
    let growth = rate(kind.growth_bytes_per_second, kind.growth_uncertainty_bytes_per_second);
    let course = sparkline(&heap.series_seconds, &kind.live_bytes_series).unwrap_or_default();
    say!(out, "  Growth:   {growth}, {:+.1} blocks/s  {course}", kind.growth_objects_per_second);
    for referrer in &kind.pointed_from {
        let (share, place) = (100.0 * referrer.share, referrer.place(kind));
        say!(out, "  About {share:.0}% is pointed to from {}", printable(&place));
    }
    for age in kind.ages.iter().filter(|age| age.live_bytes > 0 && age.at_least_seconds > 0.0) {
        say!(out, "  About {} is {} old or more", size(age.live_bytes), span(age.at_least_seconds));
    }
    out
}
