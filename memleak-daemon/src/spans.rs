//! Sets of addresses, as sorted ranges.

use std::ops::Range;

pub type Span = Range<u64>;

/// Sorts the ranges, and joins those that touch.
pub fn merge(ranges: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// What is left of `ranges`, which are sorted and disjoint, without `holes`, sorted by start.
pub fn subtract(ranges: &[Span], holes: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut holes = holes.into_iter().filter(|hole| !hole.is_empty()).peekable();
    let (mut left, mut at) = (Vec::new(), 0);
    for range in ranges {
        at = range.start.max(at);
        while let Some(hole) = holes.next_if(|hole| hole.start < range.end) {
            if at < hole.start {
                left.push(at..hole.start);
            }
            at = at.max(hole.end);
        }
        if at < range.end {
            left.push(at..range.end);
        }
    }
    left
}

/// The parts of sorted, disjoint `ranges` that lie in `window`.
pub fn clip(ranges: &[Span], window: Span) -> impl Iterator<Item = Span> {
    let first = ranges.partition_point(|range| range.end <= window.start);
    let inside = ranges[first..].iter().take_while(move |range| range.start < window.end);
    inside.map(move |range| range.start.max(window.start)..range.end.min(window.end))
}

/// The item that holds `address`, among items whose ranges are sorted and disjoint.
pub fn find<T>(items: &[T], address: u64, span: impl Fn(&T) -> &Span) -> Option<&T> {
    let before = items.partition_point(|item| span(item).start <= address).checked_sub(1)?;
    items.get(before).filter(|item| address < span(item).end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn spans() -> impl Strategy<Value = Vec<Span>> {
        prop::collection::vec((0..100u64, 0..20u64).prop_map(|(at, size)| at..at + size), 0..12)
    }

    fn has(ranges: &[Span], address: u64) -> bool {
        ranges.iter().any(|range| range.contains(&address))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn agrees_with_sets_of_addresses(given in spans(), mut holes in spans()) {
            holes.sort_by_key(|hole| hole.start);
            let merged = merge(given.clone());
            let left = subtract(&merged, holes.clone());
            let clipped: Vec<_> = clip(&merged, 30..60).collect();
            for address in 0..130 {
                let given = has(&given, address);
                prop_assert_eq!(find(&merged, address, |range| range).is_some(), given);
                prop_assert_eq!(has(&left, address), given && !has(&holes, address));
                prop_assert_eq!(has(&clipped, address), given && (30..60).contains(&address));
            }
        }
    }
}
