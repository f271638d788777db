//! Gives each distinct stack a number.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Location;
use crate::model::{Kind, Nanos, SiteIndex};

/// Past either limit, new stacks keep only their innermost frames.
const MAX_SITES: usize = 32_768;
const MAX_FRAMES: usize = 1 << 20;
const SHORT_STACK: usize = 4;
/// Past this many shortened stacks as well, new ones share a site with no frames.
const MAX_SHORT_SITES: usize = 8_192;
/// A runtime that loads and compiles code allocates from stacks that never come again, which would
/// fill the table in seconds. It gets so many new sites at once, and then one in each such time.
const RATION: (u64, Nanos) = (4096, 125_000_000);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub kind: Kind,
    pub complete: bool,
    /// Innermost first.
    pub frames: Box<[Location]>,
}

impl Stack {
    fn cut(&self, depth: usize) -> Self {
        let frames = self.frames.iter().copied().take(depth).collect();
        Self { kind: self.kind, complete: false, frames }
    }
}

#[derive(Default)]
pub struct Sites {
    stacks: Vec<Arc<Stack>>,
    by_stack: FxHashMap<Arc<Stack>, SiteIndex>,
    /// Saves locating each frame of a stack that has been seen, while the code stays the same.
    by_addresses: FxHashMap<Box<[u64]>, SiteIndex>,
    cached_frames: usize,
    frames: usize,
    full_at: Option<usize>,
    /// When the whole ration will be there again.
    replenished_at: Nanos,
}

impl Sites {
    pub fn stacks(&self) -> &[Arc<Stack>] {
        &self.stacks
    }

    /// Whether some stacks have been shortened for lack of room.
    pub fn overflowed(&self) -> bool {
        self.full_at.is_some()
    }

    pub fn forget_addresses(&mut self) {
        self.by_addresses.clear();
        self.cached_frames = 0;
    }

    /// The site of a stack of return addresses. `by_runtime` is the time of a runtime's own call.
    pub fn intern(
        &mut self,
        (kind, complete): (Kind, bool),
        addresses: &[u64],
        by_runtime: Option<Nanos>,
        mut locate: impl FnMut(u64) -> Option<Location>,
    ) -> SiteIndex {
        if let Some(&site) = self.by_addresses.get(addresses) {
            let known = &self.stacks[site as usize];
            if known.kind == kind && (known.complete == complete || self.overflowed()) {
                return site;
            }
        }
        let frames: Box<[_]> = addresses.iter().map_while(|&pc| locate(pc)).collect();
        let located = frames.len() == addresses.len();
        let stack = Stack { kind, complete: complete && located, frames };
        if by_runtime.is_some_and(|now| !self.by_stack.contains_key(&stack) && !self.admit(now)) {
            return self.number(stack.cut(SHORT_STACK));
        }
        let site = self.number(stack);
        if self.cached_frames >= 2 * MAX_FRAMES {
            self.forget_addresses();
        }
        if located {
            self.cached_frames += addresses.len() + 8;
            self.by_addresses.insert(addresses.into(), site);
        }
        site
    }

    fn admit(&mut self, now: Nanos) -> bool {
        let then = self.replenished_at.max(now) + RATION.1;
        let fits = then - now <= RATION.0 * RATION.1;
        if fits {
            self.replenished_at = then;
        }
        fits
    }

    fn number(&mut self, mut stack: Stack) -> SiteIndex {
        if let Some(&site) = self.by_stack.get(&stack) {
            return site;
        }
        if self.stacks.len() >= MAX_SITES || self.frames >= MAX_FRAMES {
            let shortened = self.stacks.len() - *self.full_at.get_or_insert(self.stacks.len());
            let has_room =
                shortened < MAX_SHORT_SITES || self.by_stack.contains_key(&stack.cut(SHORT_STACK));
            stack = stack.cut(if has_room { SHORT_STACK } else { 0 });
        }
        *self.by_stack.entry(Arc::new(stack)).or_insert_with_key(|stack| {
            self.frames += stack.frames.len();
            self.stacks.push(stack.clone());
            self.stacks.len() as SiteIndex - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intern(sites: &mut Sites, addresses: &[u64], by_runtime: Option<Nanos>) -> SiteIndex {
        sites.intern((Kind::Heap, true), addresses, by_runtime, |pc| Some(Location::new(None, pc)))
    }

    #[test]
    fn a_runtime_that_starts_up_leaves_room_for_a_leak() {
        let mut sites = Sites::default();
        let mut depth = |n, by_runtime| {
            let site = intern(&mut sites, &[1, 2, 3, 4, n], by_runtime);
            sites.stacks()[site as usize].frames.len()
        };
        let whole = (0..50_000).filter(|&n| depth(n, Some(0)) == 5).count();
        assert_eq!(whole as u64, RATION.0);
        assert_eq!([depth(7, Some(0)), depth(49_000, None)], [5, 5]);
        assert_eq!([0, RATION.1].map(|now| depth(49_999, Some(now))), [SHORT_STACK, 5]);
    }

    #[test]
    fn a_full_table_shortens_stacks_and_stays_bounded() {
        let mut sites = Sites::default();
        let mut intern = |n| intern(&mut sites, &[n, 2, 3, 4, 5], None);
        let numbers: Vec<_> = (0..50_000).map(&mut intern).collect();
        assert_eq!(intern(7), numbers[7]);
        let depth = |n: usize| sites.stacks()[numbers[n] as usize].frames.len();
        assert_eq!([depth(0), depth(MAX_SITES), depth(49_999)], [5, SHORT_STACK, 0]);
        assert_eq!(sites.stacks().len(), MAX_SITES + MAX_SHORT_SITES + 1);
    }
}
