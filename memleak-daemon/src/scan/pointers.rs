//! The words of a process's memory that could be pointers. Nothing else of it is kept.

use crate::spans::{self, Span};

const GROUP_BYTES: u64 = 64 * 8;

/// Up to 64 neighbouring words.
#[derive(Clone, Copy)]
struct Group {
    address: u64,
    /// Which of the words were kept.
    mask: u64,
    /// The first one's place in `values`.
    first: usize,
}

#[derive(Default)]
pub struct Pointers {
    groups: Vec<Group>,
    values: Vec<u64>,
}

/// Tells an address from a number.
pub struct Plausible {
    spans: Vec<Span>,
    /// What is left of a word without any tag or signature.
    mask: u64,
}

impl Plausible {
    /// Accepts values in or near `mapped`, which may grow while it is being read.
    pub fn near(mapped: impl Iterator<Item = Span>, mask: u64) -> Self {
        const GROWTH: u64 = 256 << 20;
        let widen = |range: Span| {
            let low = range.start.checked_sub(GROWTH).filter(|low| *low > GROWTH);
            low.unwrap_or(range.start)..range.end.saturating_add(GROWTH)
        };
        Self { spans: spans::merge(mapped.map(widen)), mask }
    }
}

impl Pointers {
    /// Keeps the plausible ones of `words`, which start on a page. Call `sort` after the last.
    pub fn add(&mut self, address: u64, words: &[u64], plausible: &Plausible) {
        let (Some(low), Some(high)) = (plausible.spans.first(), plausible.spans.last()) else {
            return;
        };
        let (low, width) = (low.start, high.end - low.start);
        for (address, words) in (address..).step_by(GROUP_BYTES as usize).zip(words.chunks(64)) {
            let mut group = Group { address, mask: 0, first: self.values.len() };
            for (bit, word) in words.iter().map(|word| word & plausible.mask).enumerate() {
                if word.wrapping_sub(low) < width
                    && spans::find(&plausible.spans, word, |range| range).is_some()
                {
                    group.mask |= 1 << bit;
                    self.values.push(word);
                }
            }
            if group.mask != 0 {
                self.groups.push(group);
            }
        }
    }

    pub fn sort(&mut self) {
        self.groups.sort_by_key(|group| group.address);
    }

    /// Keeps the pointers whose address and value pass.
    pub fn retain(&mut self, keep: impl Fn(u64, u64) -> bool) {
        let mut kept = Self::default();
        for &group in &self.groups {
            let mut narrowed = Group { mask: 0, first: kept.values.len(), ..group };
            for (at, value) in self.unpack(group).filter(|&(at, value)| keep(at, value)) {
                narrowed.mask |= 1 << ((at - group.address) / 8);
                kept.values.push(value);
            }
            kept.groups.extend((narrowed.mask != 0).then_some(narrowed));
        }
        *self = kept;
    }

    /// Makes the pointers that lie in `span` null.
    pub fn erase(&mut self, span: &Span) {
        let first = self.groups.partition_point(|group| group.address + GROUP_BYTES <= span.start);
        for group in self.groups[first..].iter().take_while(|group| group.address < span.end) {
            let before = |address: u64| {
                let words = address.saturating_sub(group.address).div_ceil(8).min(64);
                group.first + (u128::from(group.mask) & ((1 << words) - 1)).count_ones() as usize
            };
            self.values[before(span.start)..before(span.end.max(span.start))].fill(0);
        }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// Each pointer's address and value, by address.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        self.groups.iter().flat_map(|group| self.unpack(*group))
    }

    pub fn within(&self, span: Span) -> impl Iterator<Item = (u64, u64)> {
        let first = self.groups.partition_point(|group| group.address + GROUP_BYTES <= span.start);
        let groups = self.groups[first..].iter().take_while(move |group| group.address < span.end);
        groups.flat_map(|group| self.unpack(*group)).filter(move |(at, _)| span.contains(at))
    }

    pub fn get(&self, address: u64) -> Option<u64> {
        self.get_near(address, &mut 0)
    }

    /// `near` keeps the place between calls, which saves the search while addresses rise.
    pub fn get_near(&self, address: u64, near: &mut usize) -> Option<u64> {
        let base = address - address % GROUP_BYTES;
        let close = self.groups.get(*near..*near + 8).filter(|it| it[0].address <= base);
        *near = match close.and_then(|it| it.iter().position(|group| group.address >= base)) {
            Some(step) => *near + step,
            None => self.groups.partition_point(|group| group.address < base),
        };
        let group = self.groups.get(*near).filter(|group| group.address == base)?;
        let bit = 1u64 << ((address - base) / 8);
        let place = group.first + (group.mask & (bit - 1)).count_ones() as usize;
        (address.is_multiple_of(8) && group.mask & bit != 0).then(|| self.values[place])
    }

    fn unpack(&self, group: Group) -> impl Iterator<Item = (u64, u64)> {
        let mut mask = group.mask;
        self.values[group.first..][..mask.count_ones() as usize].iter().map(move |&value| {
            let address = group.address + u64::from(mask.trailing_zeros()) * 8;
            mask &= mask - 1;
            (address, value)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    const MAPPED: Span = 0x7000_0000_0000..0x7000_0000_2000;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn keeps_exactly_the_addresses(
            words in prop::collection::vec(prop_oneof![MAPPED, 0..9u64, Just(u64::MAX)], 1024),
            (from, length) in (MAPPED, 0..2000u64),
        ) {
            let (mut pointers, plausible) = (Pointers::default(), Plausible::near([MAPPED].into_iter(), u64::MAX));
            pointers.add(MAPPED.start + 4096, &words[512..], &plausible);
            pointers.add(MAPPED.start, &words[..512], &plausible);
            pointers.sort();
            let all = MAPPED.step_by(8).zip(words);
            let mut expected: Vec<_> = all.filter(|(_, word)| MAPPED.contains(word)).collect();
            prop_assert_eq!(&pointers.iter().collect::<Vec<_>>(), &expected);
            let word = expected.iter().find(|(at, _)| *at == from & !7);
            prop_assert_eq!(pointers.get(from & !7), word.map(|(_, value)| *value));
            let mut near = 0;
            for (at, value) in expected.iter().chain(expected.iter().rev()) {
                prop_assert_eq!(pointers.get_near(*at, &mut near), Some(*value));
            }
            expected.retain(|(at, _)| (from..from + length).contains(at));
            prop_assert_eq!(pointers.within(from..from + length).collect::<Vec<_>>(), expected.clone());
            pointers.erase(&(from..from + length));
            let erased = pointers.iter().filter(|(_, value)| *value == 0).map(|(at, _)| at);
            prop_assert!(erased.eq(expected.into_iter().map(|(at, _)| at)));
        }
    }
}
