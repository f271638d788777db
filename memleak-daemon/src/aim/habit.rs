//! What a site's marks, and the sieve's glimpses of its blocks, have shown of it so far.

use serde::{Deserialize, Serialize};

use crate::{
    heap::{
        Sighting,
        look::{KINDS, Look, WORDS},
    },
    model::Nanos,
};

/// A site keeps its blocks if this share of its marks is still there. Unlike the few that are
/// left of a site that frees, they can't all be other sites' blocks at the same addresses.
const KEEPS: f64 = 0.7;
/// From this many guarded marks on, that share of those must be left too.
const GUARDED: (f64, f64) = (3.0, 0.5);
/// A site is known to free once so many of its marks, and such a share of them, are gone.
const FREES: (f64, f64) = (3.0, 0.01);
/// An allocator keeps its links in the first words of a free block.
const LINKS: usize = 2;
/// A kind of word is usual in a place if this share of the glimpses had it there.
const USUAL: f64 = 0.05;
const FEWEST_GLIMPSES: u32 = 3;
/// A call that was silent for this many times its usual pause had no probe yet, or had not begun.
const SILENT: f64 = 10.0;

/// Which probe saw a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// One of the allocator's, while `free` was probed too.
    Entry,
    Sieve,
    Hot,
    Cold,
    /// One at which an interpreter gives an object its first reference.
    Born,
}

#[derive(Clone, Default)]
pub(super) struct Habit {
    /// One block in `2^level` is marked.
    pub level: u32,
    pub marks: usize,
    /// The marks that have been made, and those of them that were guarded, at the present level.
    pub made: f64,
    pub guarded: f64,
    /// The last probe on its call that fired.
    pub probe: Option<Source>,
    /// When a cold probe first saw it.
    pub cold_since: Option<Nanos>,
    looks: Option<Box<Looks>>,
}

#[derive(Clone)]
struct Looks {
    count: u32,
    /// How many had each kind of word in each place.
    kinds: [[u32; KINDS]; WORDS],
    /// A bit for the hash of each address that one began with.
    heads: [u64; 32],
    /// The least and the most that one asked for.
    sizes: (u64, u64),
}

impl Habit {
    pub fn is_cold(&self) -> bool {
        self.probe == Some(Source::Cold)
    }

    /// From when on a hunt that began at `since` has seen its call, given that it is `now`.
    pub fn watched_from(&self, since: Nanos, now: Nanos) -> Nanos {
        let first = self.cold_since.unwrap_or(since).max(since);
        let pause = now.saturating_sub(first) as f64 / (self.made * f64::from(self.level).exp2());
        if (first - since) as f64 > SILENT * pause { first } else { since }
    }

    pub fn frees(&self) -> bool {
        self.made - self.marks as f64 >= FREES.0.max(FREES.1 * self.made)
    }

    pub fn glimpses(&self) -> u32 {
        self.looks.as_ref().map_or(0, |looks| looks.count)
    }

    /// Takes how many of its guarded marks are left.
    pub fn keeps(&self, guarded: f64) -> bool {
        self.marks as f64 >= KEEPS * self.made
            && (self.guarded < GUARDED.0 || guarded >= GUARDED.1 * self.guarded)
    }

    /// Takes the look of a block that is known to be its own.
    pub fn learn(&mut self, look: Look, size: u64) {
        let (kinds, heads) = Default::default();
        let new = || Box::new(Looks { count: 0, kinds, heads, sizes: (size, size) });
        let looks = self.looks.get_or_insert_with(new);
        for (counts, kind) in looks.kinds.iter_mut().zip(look.kinds(size)) {
            counts[kind] = counts[kind].saturating_add(1);
        }
        look.head().inspect(|head| looks.heads[head / 64 % 32] |= 1 << (head % 64));
        looks.count = looks.count.saturating_add(1);
        looks.sizes = (looks.sizes.0.min(size), looks.sizes.1.max(size));
    }

    /// Whether a block looks as the site's do, give or take one word. `None` if too few were seen.
    pub fn resembles(&self, block: &Sighting) -> Option<bool> {
        let looks = self.looks.as_ref().filter(|looks| looks.count >= FEWEST_GLIMPSES)?;
        let is_odd = |(counts, kind): &(&[u32; KINDS], usize)| {
            f64::from(counts[*kind]) < USUAL * counts.iter().copied().map(f64::from).sum::<f64>()
        };
        let words = looks.kinds.iter().zip(block.look.kinds(block.size)).skip(LINKS);
        let fits = looks.sizes.0 <= block.size + Sighting::LONGEST_PREFIX
            && looks.sizes.1 >= *block.requests().start();
        Some(fits && words.filter(is_odd).count() <= 1)
    }

    /// Whether one of its blocks began with this address, as those of a class do.
    pub fn has_shown(&self, head: usize) -> bool {
        self.looks.as_ref().is_some_and(|looks| looks.heads[head / 64 % 32] >> (head % 64) & 1 != 0)
    }
}
