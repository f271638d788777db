//! Tells which chunks wait in a fast bin or a thread's cache. Their headers say that they are used.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    arena::{Arena, fresh, header},
    header::{HEADER, SMALLEST},
};
use crate::{
    heap::{
        pages::Pages,
        reader::{Extent, Sink, State},
    },
    spans::{self, Span},
};

/// A thread's cache is a block of counts, then lists. These are its bins, and the width of a count:
/// before 2.30, from then on, and since 2.42, when the counts became those of the places left.
const LAYOUTS: [(u64, u64); 3] = [(64, 1), (64, 2), (76, 2)];
const SMALL_BINS: u64 = 64;
const MAX_DOUBTFUL: usize = 1 << 18;
const MAX_THREADS: usize = 1 << 16;
const TRIES: usize = 3;

/// What holds from one walk to the next.
#[derive(Default)]
pub struct Learnt {
    /// Whether links are known to be mixed with their own addresses, as they are since 2.32.
    mangled: bool,
    /// Since 2.34, a random word that every block in any thread's cache has after its link.
    key: Option<u64>,
    /// From 2.29 to 2.33 that word is the address of the cache. These have been seen to be so.
    own_keys: FxHashSet<u64>,
    /// Where the caches were.
    threads: Vec<Extent>,
}

pub struct Caches<'a> {
    learnt: &'a mut Learnt,
    /// The arenas' memory, sorted.
    heap: &'a [Span],
    /// For each 2 KiB, a bit for each block there that is on a list and has not been met yet.
    listed: FxHashMap<u64, u64>,
    /// The threads' caches that were read before the walk began.
    early: FxHashSet<u64>,
    /// Blocks that may be in a cache which lies further on.
    doubtful: Vec<Extent>,
    /// Whether something was learnt after there had been too many of those to wait for it.
    late: bool,
    torn: bool,
}

impl Learnt {
    fn is_key(&self, word: u64) -> bool {
        self.key.map_or_else(|| self.own_keys.contains(&word), |key| key == word)
    }
}

impl<'a> Caches<'a> {
    pub fn new(pages: &mut Pages, learnt: &'a mut Learnt, heap: &'a [Span]) -> Self {
        let threads = std::mem::take(&mut learnt.threads);
        let (listed, early, doubtful, late, torn) = Default::default();
        let mut caches = Self { learnt, heap, listed, early, doubtful, late, torn };
        for block in threads {
            if caches.read_thread(pages, &block) {
                caches.early.insert(block.address);
            }
        }
        caches
    }

    pub fn read_fast_bins(&mut self, pages: &mut Pages, arena: Arena) {
        for (bin, size) in arena.fast_bins() {
            let whole = (0..TRIES).any(|nth| {
                let first = if nth == 0 { pages.word(bin) } else { fresh(pages, bin) };
                first.is_some_and(|first| self.follow_fast(pages, first, size).is_some())
            });
            self.torn |= !whole;
        }
    }

    fn follow_fast(&mut self, pages: &mut Pages, mut chunk: u64, size: u64) -> Option<()> {
        while chunk != 0 {
            let block = chunk.wrapping_add(HEADER);
            let next = self.link(pages, block, size..size + 1).or_else(|| {
                pages.forget(chunk..chunk.saturating_add(SMALLEST));
                self.link(pages, block, size..size + 1)
            })?;
            // From here on it was followed before, or goes in a circle.
            if self.list(block) {
                break;
            }
            chunk = next;
        }
        Some(())
    }

    /// Passes an extent on, now or at the end, with the state that it really has.
    #[inline]
    pub fn sift(&mut self, pages: &mut Pages, mut extent: Extent, sink: Sink) {
        let listed = !self.listed.is_empty() && self.unlist(extent.address);
        if extent.state == State::Used
            && let Some(start) = header(pages, extent.address)
        {
            let (link, key) = (start.before, start.word);
            let linked = |this: &Self| this.decode(extent.address, link).is_some();
            if (listed || self.learnt.is_key(key)) && linked(self) {
                extent.state = State::Cached;
            } else if self.learnt.key.is_none() {
                let cache = self.early.remove(&extent.address) || self.read_thread(pages, &extent);
                if cache && self.learnt.threads.len() < MAX_THREADS {
                    self.learnt.threads.push(extent);
                }
                let keyed = match self.learnt.own_keys.is_empty() {
                    true => key != 0 || !self.learnt.mangled,
                    false => self.holds(key),
                };
                if extent.footprint < SMALLEST + SMALL_BINS * 16
                    && keyed
                    && self.doubtful.len() < MAX_DOUBTFUL
                    && linked(self)
                {
                    return self.doubtful.push(extent);
                }
            }
        }
        sink(pages, extent);
    }

    /// Returns whether a cached block may have been given as used.
    pub fn finish(mut self, pages: &mut Pages, sink: Sink) -> bool {
        for mut extent in std::mem::take(&mut self.doubtful) {
            let keyed = pages.word(extent.address + 8).is_some_and(|it| self.learnt.is_key(it));
            if self.unlist(extent.address) || keyed {
                extent.state = State::Cached;
            }
            sink(pages, extent);
        }
        self.torn || self.late
    }

    /// Lists what is in a thread's cache, and returns whether the block is one with anything in it.
    fn read_thread(&mut self, pages: &mut Pages, block: &Extent) -> bool {
        let fits = |&(bins, width): &(u64, u64)| {
            (bins * (width + 8)..).contains(&block.size)
                && block.size < bins * (width + 8) + SMALLEST
        };
        let Some((bins, width)) = LAYOUTS.into_iter().find(fits) else { return false };
        let mut bytes = [0; 760];
        if !pages.read(block.address, &mut bytes[..(bins * (width + 8)) as usize]) {
            return false;
        }
        let (counts, lists) = bytes.split_at((bins * width) as usize);
        let counts = counts.chunks(width as usize);
        let counts =
            counts.map(|count| count.iter().rfold(0, |sum, &it| sum << 8 | usize::from(it)));
        let lists = lists.as_chunks().0.iter().map(|first| u64::from_le_bytes(*first));
        let bins: Vec<_> = counts.zip(lists).collect();
        let counts_down = bins.len() > SMALL_BINS as usize;
        let full = bins.iter().map(|bin| bin.0).max().unwrap_or(0);
        let length = |count: usize| if counts_down { full - count } else { count };
        // One bin may have been caught between the change of its list and of its count.
        let odd = bins.iter().filter(|(count, first)| (length(*count) == 0) != (*first == 0));
        if odd.count() > 1 || bins.iter().any(|bin| bin.1 != 0 && !self.holds(bin.1)) {
            return false;
        }
        let (mut any, known) = (false, self.learnt.is_key(block.address));
        for (nth, (count, first)) in (0..).zip(bins).filter(|(_, bin)| bin.1 != 0) {
            let size = SMALLEST + nth.min(SMALL_BINS) * 16;
            let sizes = size..if nth < SMALL_BINS { size + 1 } else { u64::MAX };
            let (mut members, mut at) = (Vec::new(), first);
            while members.len() < length(count)
                && let Some(next) = self.link(pages, at, sizes.clone())
            {
                members.push(std::mem::replace(&mut at, next));
            }
            if at == 0 && members.len() == length(count) {
                any = true;
                self.note(pages, block.address, &members);
            }
        }
        self.late |= any && !known && self.doubtful.len() >= MAX_DOUBTFUL;
        any
    }

    /// Takes a whole list of a thread's cache.
    fn note(&mut self, pages: &mut Pages, cache: u64, members: &[u64]) {
        let Some(&last) = members.last() else { return };
        let Some(start) = header(pages, last) else { return };
        // The null at the end of a list is unmistakable when it is mangled.
        let mangled = start.before == last >> 12;
        self.learnt.mangled |= mangled;
        if start.word == cache && self.learnt.own_keys.len() < MAX_THREADS {
            self.learnt.own_keys.insert(cache);
        } else if mangled && start.word >> 24 != 0 && !self.holds(start.word) {
            self.learnt.key = Some(start.word);
        } else {
            // A key is read along with its block, whereas a list is soon out of date.
            members.iter().for_each(|&member| _ = self.list(member));
        }
    }

    /// What a block on a list of chunks of these sizes points to.
    fn link(&self, pages: &mut Pages, block: u64, sizes: Span) -> Option<u64> {
        let sound = self.holds(block) && sizes.contains(&header(pages, block - HEADER)?.size());
        self.decode(block, pages.word(block).filter(|_| sound)?)
    }

    fn decode(&self, block: u64, link: u64) -> Option<u64> {
        let plain = Some(link).filter(|_| !self.learnt.mangled);
        let mut either = [link ^ block >> 12].into_iter().chain(plain);
        either.find(|&next| next == 0 || self.holds(next))
    }

    fn holds(&self, address: u64) -> bool {
        address.is_multiple_of(HEADER) && spans::find(self.heap, address, |span| span).is_some()
    }

    /// Returns whether it was listed already.
    fn list(&mut self, block: u64) -> bool {
        let (bits, bit) =
            (self.listed.entry(block >> 11).or_default(), 1 << (block / SMALLEST % 64));
        std::mem::replace(bits, *bits | bit) & bit != 0
    }

    fn unlist(&mut self, block: u64) -> bool {
        let bit = 1 << (block / SMALLEST % 64);
        let bits = self.listed.get_mut(&(block >> 11));
        bits.is_some_and(|bits| std::mem::replace(bits, *bits & !bit) & bit != 0)
    }
}
