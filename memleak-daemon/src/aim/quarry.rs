//! The sizes that are worth a probe.

use std::ops::RangeInclusive;

use crate::{
    model::{
        Verdict,
        heap::{Heap, Type},
    },
    target::Family,
};

/// glibc may hand out a chunk that is this much larger than the request needs, and a wrapper may
/// ask for this much more than its caller did.
const SLACK: u64 = 16;

/// The types that grow: each one's allocator, and the footprints of its blocks.
#[derive(Clone, Debug, Default)]
pub struct Quarry(Vec<(Family, RangeInclusive<u64>)>);

impl Quarry {
    /// What grows in a judged heap or, failing that, the type whose id is `lead`.
    pub fn of(heap: &Heap, lead: Option<u64>) -> Option<Self> {
        let grows = |it: &&Type| it.verdict <= Verdict::Suspect && it.growth_bytes_per_second > 0.0;
        let mut growing = Vec::from_iter(heap.types.iter().filter(grows));
        if growing.is_empty() && heap.overall_verdict > Verdict::Suspect {
            growing.extend(heap.types.iter().find(|it| Some(it.number()) == lead));
        }
        let types = growing.into_iter().map(|kind| {
            let family = Family::named(&kind.allocator).unwrap_or(Family::Custom);
            (family, kind.smallest_block_bytes..=kind.largest_block_bytes)
        });
        let mut types: Vec<_> = types.collect();
        // A buffer that grows is about to be larger than any block that there is now.
        for (_, sizes) in types.iter_mut().filter(|(_, sizes)| *sizes.end() > 1 << 20) {
            *sizes = *sizes.start()..=u64::MAX;
        }
        if heap.overall_verdict == Verdict::Leaking
            || heap.overall_verdict == Verdict::Suspect && types.is_empty()
        {
            types = vec![(Family::Custom, 0..=u64::MAX)];
        }
        (!types.is_empty()).then_some(Self(types))
    }

    /// Whether a request of this size makes a block of one of the types.
    pub fn fits(&self, size: u64) -> bool {
        self.0.iter().any(|(family, sizes)| {
            let most = family.footprint(size.saturating_add(SLACK));
            size <= *sizes.end() && family.footprint(size) <= *sizes.end() && most >= *sizes.start()
        })
    }

    /// The least and the largest request that may fit, for the kernel's filter.
    pub fn sizes(&self) -> (u64, u64) {
        let least = |(family, sizes): &(Family, RangeInclusive<u64>)| {
            let step = (sizes.start() / 256).max(1) as usize;
            let smaller = (0..=*sizes.start()).rev().step_by(step);
            let reaches = |&size: &u64| family.footprint(size + SLACK) >= *sizes.start();
            smaller.take_while(reaches).last().unwrap_or(0).saturating_sub(step as u64 - 1)
        };
        let most = self.0.iter().map(|(_, sizes)| *sizes.end()).max().unwrap_or(0);
        (self.0.iter().map(least).min().unwrap_or(0), most)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn of_size(family: Family, size: u64) -> Quarry {
        Quarry(vec![(family, family.footprint(size)..=family.footprint(size))])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_request_that_made_a_type_fits_it_and_passes_the_filter(
            size in prop_oneof![0..600u64, 0..1u64 << 30],
            family in prop::sample::select(&[Family::Glibc, Family::Jemalloc, Family::Tcmalloc]),
        ) {
            let quarry = of_size(family, size);
            let (least, most) = quarry.sizes();
            prop_assert!(quarry.fits(size) && (least..=most).contains(&size));
            prop_assert!(!quarry.fits(2 * size + 64) && (size < 128 || !quarry.fits(size / 2)));
        }
    }
}
