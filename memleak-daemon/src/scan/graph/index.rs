//! Finds the range that holds an address, in about two cache misses however many there are.

use crate::{scan::cache, spans::Span};

/// Ranges further apart than this get separate tables.
const GAP: u64 = 4 << 20;

/// Neighbouring ranges, with a table over the addresses at which they start.
struct Cluster {
    start: u64,
    shift: u32,
    /// How many ranges start before each slot, and after the last slot, in all.
    before: Vec<u32>,
}

pub struct Index {
    /// Sorted and disjoint.
    pub spans: Vec<Span>,
    clusters: Vec<Cluster>,
}

impl Index {
    pub fn new(spans: Vec<Span>) -> Self {
        let (mut clusters, mut seen) = (Vec::new(), 0);
        for members in spans.chunk_by(|a, b| b.start - a.start < GAP) {
            let start = members[0].start;
            let width = members[members.len() - 1].start - start;
            let shift = (width / members.len() as u64).max(1).ilog2() + 2;
            let mut before = cache::with_room((width >> shift) as usize + 2);
            for member in members {
                before.resize(((member.start - start) >> shift) as usize + 1, seen);
                seen += 1;
            }
            before.push(seen);
            clusters.push(Cluster { start, shift, before });
        }
        Self { spans, clusters }
    }

    /// How many ranges start before the slot of `address`, and before the next slot.
    fn slot(&self, address: u64) -> Option<&[u32]> {
        let place = self.clusters.partition_point(|cluster| cluster.start <= address);
        let Cluster { start, shift, before } = &self.clusters[place.checked_sub(1)?];
        let slot = (((address - start) >> shift) as usize).min(before.len() - 2);
        Some(&before[slot..slot + 2])
    }

    /// Loads what it takes to find these addresses, all at once.
    pub fn prefetch(&self, addresses: impl Iterator<Item = u64> + Clone) {
        let slots = addresses.filter_map(|address| self.slot(address));
        slots.clone().for_each(|slot| cache::prefetch(slot.first()));
        for &count in slots.flatten() {
            cache::prefetch(self.spans.get(count.saturating_sub(1) as usize));
        }
    }

    /// The last range that starts at or before `address`.
    pub fn preceding(&self, address: u64) -> Option<usize> {
        let slot = self.slot(address)?;
        let (from, to) = (slot[0] as usize, slot[1] as usize);
        Some(from + self.spans[from..to].partition_point(|span| span.start <= address) - 1)
    }

    pub fn find(&self, address: u64) -> Option<usize> {
        self.preceding(address).filter(|&place| address < self.spans[place].end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn agrees_with_a_linear_search(steps in prop::collection::vec((0..40u32, 0..30u32), 0..60)) {
            let mut at = 1;
            let spans: Vec<_> = steps.iter().map(|(gap, size)| {
                let start = at + (1u64 << (gap * gap / 40)) - 1;
                at = start + (1 << (size * size / 30));
                start..at
            }).collect();
            let index = Index::new(spans.clone());
            let edges = spans.iter().flat_map(|s| [s.start - 1, s.start, s.end - 1, s.end]);
            for address in edges.chain([0, u64::MAX]) {
                prop_assert_eq!(index.find(address), spans.iter().position(|s| s.contains(&address)));
            }
        }
    }
}
