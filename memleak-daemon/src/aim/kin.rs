//! Which sites allocate parts of another site's blocks, and of which types their blocks are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use serde::{Deserialize, Serialize};

use crate::{
    heap::Sighting,
    model::{Nanos, SiteIndex},
};

/// So many blocks are read of each of so many sites, among those that have this many to choose from.
const EXAMPLES: usize = 6;
const MOST_SITES: usize = 256;
const FEWEST_BLOCKS: u64 = 4;
/// An owner accounts for a site if it has pointers for this share of its blocks.
const OWNS: f64 = 0.6;

/// A block that has lasted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub address: u64,
    pub size: u64,
    pub born: Nanos,
    pub site: SiteIndex,
    /// How many such blocks its site has.
    pub peers: u64,
}

#[derive(Clone, Default)]
pub struct Kin {
    pub examples: Vec<Example>,
    /// Each site that makes parts of another's blocks, and that one.
    pub owners: BTreeMap<SiteIndex, SiteIndex>,
    /// The type of each example, as of the last census.
    pub types: BTreeMap<SiteIndex, Vec<u64>>,
}

impl Kin {
    /// Takes what a census found at some ascending addresses.
    pub fn sight(&mut self, found: &[(u64, Nanos, Option<Sighting>)]) {
        for all in self.examples.chunk_by(|a, b| a.site == b.site) {
            let kind = |example: &Example| {
                let place = found.binary_search_by_key(&example.address, |it| it.0).ok()?;
                Some(found[place].2?.kind)
            };
            let kinds: Vec<_> = all.iter().filter_map(kind).collect();
            if !kinds.is_empty() {
                self.types.insert(all[0].site, kinds);
            }
        }
    }
}

/// Chooses a few blocks of each site.
#[derive(Default)]
pub struct Sampler(Vec<(u64, Vec<Example>)>);

impl Sampler {
    #[inline]
    pub fn offer(&mut self, address: u64, size: u64, born: Nanos, site: SiteIndex) {
        if self.0.len() <= site as usize {
            self.0.resize_with(site as usize + 1, Default::default);
        }
        let (count, chosen) = &mut self.0[site as usize];
        *count += 1;
        let example = Example { address, size, born, site, peers: 0 };
        match (memleak_common::mix(address) >> 32) % *count {
            _ if chosen.len() < EXAMPLES => chosen.push(example),
            place if place < EXAMPLES as u64 => chosen[place as usize] = example,
            _ => {}
        }
    }

    pub fn finish(mut self) -> Vec<Example> {
        self.0.retain(|(count, _)| *count >= FEWEST_BLOCKS);
        self.0.sort_by_key(|(count, _)| Reverse(*count));
        let sites = self.0.into_iter().take(MOST_SITES);
        sites
            .flat_map(|(peers, all)| all.into_iter().map(move |it| Example { peers, ..it }))
            .collect()
    }
}

/// Takes the examples of each site together. `pointees` gives the blocks, with their sites, that the
/// block at an address points to.
pub fn owners(
    examples: &[Example],
    mut pointees: impl FnMut(u64) -> Vec<(u64, SiteIndex)>,
) -> Vec<(SiteIndex, SiteIndex)> {
    let sites: BTreeMap<_, _> =
        examples.chunk_by(|a, b| a.site == b.site).map(|all| (all[0].site, all)).collect();
    // How many of the second site's blocks each block of the first has to itself.
    let mut holds = BTreeMap::new();
    // One of the second's blocks points to a block of the first that doesn't point back.
    let mut onward = BTreeSet::new();
    for (&site, all) in &sites {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for example in *all {
            let mut parts = pointees(example.address);
            parts.retain(|(_, other)| *other != site && sites.contains_key(other));
            parts.sort_unstable_by_key(|&(address, other)| (other, address));
            for alike in parts.chunk_by(|a, b| a.1 == b.1) {
                let (first, other) = alike[0];
                found.entry(other).or_default().extend(alike.iter().map(|part| part.0));
                let back = pointees(first);
                if back.iter().any(|&(at, of)| of == site && at != example.address) {
                    onward.insert((site, other));
                }
            }
        }
        let each = |parts: BTreeSet<_>| parts.len() as f64 / all.len() as f64;
        holds.extend(found.into_iter().map(|(other, parts)| ((site, other), each(parts))));
    }
    let peers = |site| sites[&site][0].peers as f64;
    let owns = |&(site, other): &(SiteIndex, SiteIndex)| {
        let each = holds.get(&(site, other)).copied().unwrap_or(0.0);
        // Two leaks that share a list lead on to each other's next block.
        each >= 0.5 && each * peers(site) >= OWNS * peers(other) && !onward.contains(&(site, other))
    };
    let pairs = BTreeSet::from_iter(holds.keys().copied().filter(owns));
    // A structure begins at a block that nothing owns or, failing that, at its largest.
    let parts = BTreeSet::from_iter(pairs.iter().map(|&(_, part)| part));
    let mut heads = Vec::from_iter(sites.keys().copied());
    heads.sort_by_key(|site| (parts.contains(site), Reverse(sites[site][0].size)));
    trees(&heads, &pairs)
}

/// Gives each site the owner that is nearest to the first of `heads` that leads to it.
fn trees(
    heads: &[SiteIndex],
    pairs: &BTreeSet<(SiteIndex, SiteIndex)>,
) -> Vec<(SiteIndex, SiteIndex)> {
    let (mut reached, mut owners) = (BTreeSet::new(), BTreeMap::new());
    for &head in heads {
        let mut queue = VecDeque::from_iter(reached.insert(head).then_some(head));
        while let Some(owner) = queue.pop_front() {
            for &(_, part) in pairs.range((owner, 0)..=(owner, SiteIndex::MAX)) {
                if reached.insert(part) {
                    owners.insert(part, owner);
                    queue.push_back(part);
                }
            }
        }
    }
    owners.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Block `n` of a site lies at `1000 * site + n`. Each link is a site, the site that its block
    /// points to, and how many blocks further on; `None` is always the first.
    fn owners_of(links: &[(u32, u32, Option<u64>)]) -> Vec<(u32, u32)> {
        let mut sampler = Sampler::default();
        for (site, n) in (0..4).flat_map(|site| (0..100).map(move |n| (site, n))) {
            sampler.offer(1000 * u64::from(site) + n, 100 - u64::from(site), n, site);
        }
        owners(&sampler.finish(), |address| {
            let from = links.iter().filter(|link| u64::from(link.0) == address / 1000);
            let nth = |step: Option<u64>| step.map_or(0, |step| address % 1000 + step);
            from.map(|&(_, to, step)| (1000 * u64::from(to) + nth(step), to)).collect()
        })
    }

    #[test]
    fn parts_belong_to_their_whole_even_if_they_point_back() {
        let links = [(0, 1, Some(0)), (1, 0, Some(0)), (1, 2, Some(0)), (0, 0, Some(1))];
        assert_eq!(owners_of(&links), [(1, 0), (2, 1)]);
    }

    #[test]
    fn two_that_point_to_each_other_both_belong_to_what_points_to_one() {
        let links = [(3, 1, Some(0)), (1, 0, Some(0)), (0, 1, Some(0))];
        assert_eq!(owners_of(&links), [(0, 1), (1, 3)]);
    }

    #[test]
    fn a_shared_block_or_a_shared_list_makes_no_owner() {
        assert_eq!(owners_of(&[(0, 1, None), (2, 3, Some(0)), (3, 2, Some(1))]), []);
    }
}
