//! Completes the stacks that the kernel could neither walk nor copy, for lack of room in the ring.

use rustc_hash::FxHashMap;

use crate::model::SiteIndex;

const MAX_PLACES: usize = 4096;
/// How often a place must have led to its one site.
const CONVINCING: u32 = 16;

/// All that is known of such a call: its thread, its last known frame's stack pointer, and the
/// return addresses up to that frame.
pub type Place = (u32, u64, Box<[u64]>);

/// For each place, the site that every copied stack has led to and how often; `None` if they differ.
#[derive(Default)]
pub struct Precedents(FxHashMap<Place, Option<(SiteIndex, u32)>>);

impl Precedents {
    pub fn note(&mut self, place: Place, site: SiteIndex) {
        if self.0.len() >= MAX_PLACES {
            self.0.clear();
        }
        let seen = self.0.entry(place).or_insert(Some((site, 0)));
        *seen = seen.filter(|&(only, _)| only == site).map(|(_, n)| (site, n.saturating_add(1)));
    }

    pub fn site(&self, place: &Place) -> Option<SiteIndex> {
        self.0.get(place)?.filter(|&(_, times)| times >= CONVINCING).map(|(site, _)| site)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_and_unbroken_record_names_a_site() {
        let (mut precedents, place) = (Precedents::default(), || (1, 0x7000, [5].into()));
        for _ in 0..CONVINCING {
            assert_eq!(precedents.site(&place()), None);
            precedents.note(place(), 3);
        }
        assert_eq!(precedents.site(&place()), Some(3));
        precedents.note(place(), 4);
        (0..2 * CONVINCING).for_each(|_| precedents.note(place(), 3));
        assert_eq!(precedents.site(&place()), None);
    }
}
