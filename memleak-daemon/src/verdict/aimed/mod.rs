//! Reads a hunt: which sites make the blocks of the types that grow.
//!
//! The census has found that they grow, and how fast. The marks only share that out.

mod inquiry;
mod line;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use inquiry::Inquiry;
pub use line::Blame;
use line::Growth;

use super::{
    reading::{Rate, Sign},
    structures::{Structure, structures},
};
use crate::{
    aim::Hunt,
    model::{SiteIndex, Verdict, heap::Heap, trend::Credit},
};

/// `line` gives the same number for the sites of one line of code.
pub fn read(hunt: &Hunt, heap: &Heap, line: impl Fn(SiteIndex) -> usize) -> Vec<Blame> {
    let growths = if hunt.span < Hunt::LEAST_SPAN { Vec::new() } else { growths(heap, hunt) };
    let mut rows = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for row in &hunt.lasting {
        let kind = Some(row.kind).filter(|_| growths.iter().any(|it| it.kind == Some(row.kind)));
        rows.entry(kind).or_default().entry(line(row.site)).or_default().push(row);
    }
    let each = |growth: &Growth| {
        let lines = Vec::from_iter(rows.remove(&growth.kind).unwrap_or_default().into_values());
        Inquiry { hunt, growth, rows: &lines, line_of: &line }.blames()
    };
    let mut blames = Vec::from_iter(growths.iter().flat_map(each));
    blames.extend(for_parts(heap, &blames));
    blames
}

/// Blames the lines of each structure's class for those of its parts that have none.
fn for_parts(heap: &Heap, blames: &[Blame]) -> Vec<Blame> {
    let (mut more, mut rest) = (Vec::new(), heap.overall_part_of.clone());
    for Structure { head, parts } in structures(heap) {
        let parts = parts.iter().filter_map(|&(id, share)| {
            let kind = heap.kind(id)?;
            Some((
                Some(id),
                Rate::of(kind),
                share,
                kind.live_bytes as f64 / kind.live_objects.max(1) as f64,
            ))
        });
        // It is mostly a table or two, and adds no blocks.
        let rest = rest.take_if(|id| *id == format!("{head:016x}"));
        let rest = rest.map(|_| (None, Rate::of_the_rest(heap), 1.0, f64::from(u32::MAX)));
        for (kind, rate, share, bytes) in parts.chain(rest) {
            let has_line = blames.iter().any(|it| it.kind == kind);
            let of_head = blames.iter().filter(|it| it.kind == Some(head) && !has_line);
            more.extend(of_head.map(|blame| blame.for_part(kind, rate, share, bytes)));
        }
    }
    more
}

/// Whether everything that grows has its sites.
pub fn is_explained(hunt: &Hunt, heap: &Heap) -> bool {
    let blames = read(hunt, heap, |site| site as usize);
    let sure = blames.iter().filter(|it| it.sign == Sign::Piles);
    let share = |kind| sure.clone().filter(|it| it.kind == kind).map(|it| it.share).sum::<f64>();
    let firm = growths(heap, hunt).into_iter().filter(|it| it.sign == Sign::Piles);
    firm.map(|growth| share(growth.kind))
        .reduce(f64::min)
        .is_some_and(|least| least >= Credit::MOST)
}

fn growths(heap: &Heap, hunt: &Hunt) -> Vec<Growth> {
    let sign = |verdict| if verdict == Verdict::Leaking { Sign::Piles } else { Sign::Wavers };
    let types = heap.types.iter().filter(|it| it.verdict <= Verdict::Suspect && !it.is_collected());
    let types = types.map(|kind| Growth {
        kind: Some(kind.number()),
        rate: Rate::of(kind),
        sign: sign(kind.verdict),
        is_class: kind.name.is_some(),
        single: (kind.growth_objects_per_second * (hunt.age + hunt.span) < 2.0)
            .then_some(kind.largest_block_bytes),
    });
    let rest = (heap.overall_verdict <= Verdict::Suspect).then(|| Growth {
        kind: None,
        rate: Rate::of_the_rest(heap),
        sign: sign(heap.overall_verdict),
        is_class: false,
        // It grows in steps, by ever larger blocks.
        single: heap.largest_block_bytes().filter(|_| heap.overall_growth_is_lower_bound),
    });
    types.chain(rest).filter(|growth| growth.rate.value > 0.0).collect()
}
