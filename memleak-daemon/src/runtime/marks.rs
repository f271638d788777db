//! Remembers which objects a search has reached, and hands them out by address.
//!
//! In that order each page of the target's is read about once, whatever order its references have.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::paths::PathId;

/// A stretch fits the copies of pages that a census keeps.
const STRETCH: u64 = 1 << 20;
const WORDS: usize = STRETCH as usize / 8 / 64;
pub const CROWDED: &str = "that would take more memory than memleak can spare. Raise its limit, or \
    run `memleak heap` outside it";

struct Stretch {
    reached: Box<[u64; WORDS]>,
    waiting: Vec<(u32, PathId)>,
}

pub struct Marks {
    stretches: FxHashMap<u64, Stretch>,
    busy: BTreeSet<u64>,
    /// The stretch that is being handed out, and its objects, descending.
    current: u64,
    batch: Vec<(u32, PathId)>,
    /// How many more bytes it may take.
    room: i64,
    /// Whether some object was left out for lack of room.
    pub is_crowded: bool,
}

impl Marks {
    pub fn new(room: u64) -> Self {
        let (stretches, busy, current, batch, is_crowded) = Default::default();
        Self { stretches, busy, current, batch, room: room.min(1 << 40) as i64, is_crowded }
    }

    /// Whether anything near an address has been reached.
    pub fn is_near(&self, address: u64) -> bool {
        self.stretches.contains_key(&(address / STRETCH))
    }

    /// The first path to an object counts. Its address is a multiple of 8.
    #[inline]
    pub fn reach(&mut self, address: u64, path: PathId) {
        if self.room < 0 {
            self.is_crowded = true;
            return;
        }
        let (number, offset) = (address / STRETCH, (address % STRETCH) as u32);
        let stretch = self.stretches.entry(number).or_insert_with(|| {
            self.room -= 8 * WORDS as i64;
            Stretch { reached: Box::new([0; WORDS]), waiting: Vec::new() }
        });
        let (word, bit) = (&mut stretch.reached[offset as usize / 512], 1 << (offset / 8 % 64));
        if *word & bit == 0 {
            *word |= bit;
            if stretch.waiting.is_empty() {
                self.busy.insert(number);
            }
            stretch.waiting.push((offset, path));
            self.room -= 16;
        }
    }

    /// Each object that was reached, once.
    #[inline]
    pub fn take(&mut self) -> Option<(u64, PathId)> {
        if self.batch.is_empty() && !self.is_crowded {
            self.current = *self.busy.range(self.current..).next().or(self.busy.first())?;
            self.busy.remove(&self.current);
            self.batch = std::mem::take(&mut self.stretches.get_mut(&self.current)?.waiting);
            self.batch.sort_unstable_by(|a, b| b.cmp(a));
        }
        let (offset, path) = self.batch.pop()?;
        self.room += 16;
        Some((self.current * STRETCH + u64::from(offset), path))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_object_comes_once_with_its_first_path(
            steps in prop::collection::vec((0..40u64, any::<bool>()), 0..200),
        ) {
            let (mut marks, mut first, mut taken) = (Marks::new(1 << 20), BTreeMap::new(), vec![]);
            for (path, (nth, takes)) in (0..).zip(steps) {
                marks.reach(nth * 100_008, path);
                first.entry(nth * 100_008).or_insert(path);
                taken.extend(takes.then(|| marks.take()).flatten());
            }
            taken.extend(std::iter::from_fn(|| marks.take()));
            taken.sort_unstable();
            prop_assert_eq!(taken, Vec::from_iter(first));
        }
    }

    #[test]
    fn it_says_when_it_has_no_room() {
        let mut marks = Marks::new(100 << 10);
        (0..100).for_each(|nth| marks.reach(nth * STRETCH, 0));
        assert!(marks.is_crowded && marks.stretches.len() < 10);
    }
}
