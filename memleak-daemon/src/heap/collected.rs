//! Adds a runtime's collected heap to census after census.

use std::time::{Duration, Instant};

use super::{
    census::{Census, Count},
    pages::Pages,
    runtime::{Asked, Collector, Live},
};
use crate::{
    model::{heap::Allocator, runtime::Runtime, scan::Holder},
    target::Image,
};

/// A count that takes longer than this, and than the rest of a census, is repeated only so often
/// that it costs no more than those. A large heap must not hold up the verdict on `malloc`'s.
const CHEAP: Duration = Duration::from_millis(100);
const MOST_SKIPS: u32 = 64;

pub struct Collected {
    pub collector: Box<dyn Collector>,
    /// Tells what a count may take of memleak's memory just now.
    room: fn() -> u64,
    last: Live,
    /// How many more censuses have the last count.
    skips: u32,
}

impl Collected {
    pub fn new(collector: Box<dyn Collector>, room: fn() -> u64) -> Self {
        Self { collector, room, last: Default::default(), skips: 0 }
    }

    /// The census has its allocators, which `took` so long.
    pub fn add_to(
        &mut self,
        census: &mut Census,
        pages: &mut Pages,
        images: &[Image],
        took: Duration,
    ) {
        self.skips = self.skips.checked_sub(1).unwrap_or_else(|| {
            let began = Instant::now();
            let blocks = &census.types.iter().flat_map(sampled).collect();
            self.last = self.collector.count(pages, images, Asked { room: (self.room)(), blocks });
            let skips = began.elapsed().div_duration_f64(took.max(CHEAP)) as u32;
            census.is_dear = skips > 0;
            skips.min(MOST_SKIPS)
        });
        let Live { types: counts, holders, not_counted } = &self.last;
        for count in census.types.iter_mut().filter(|count| count.held_by.is_empty()) {
            let is_most = |all: &&Vec<Holder>| {
                all.iter().any(|it| it.gained_bytes > Some(0) || it.bytes > count.bytes / 2)
            };
            count.held_by = holders.get(&count.id).filter(is_most).cloned().unwrap_or_default();
        }
        let used_bytes = counts.iter().map(|count| count.bytes).fold(0, u64::saturating_add);
        let allocator =
            |name: &str| Allocator { name: name.to_owned(), used_bytes, ..Allocator::default() };
        census.allocators.extend(self.collector.family().map(|family| allocator(family.name())));
        census.types.extend(counts.iter().cloned());
        let runtime = self.collector.describe(pages, images, &census.territory);
        census.runtime = Some(Runtime { not_counted: not_counted.clone(), ..runtime });
    }
}

fn sampled(count: &Count) -> impl Iterator<Item = (u64, (u64, u64))> {
    let (id, weight) = (count.id, count.sample.weight());
    count
        .sample
        .blocks
        .iter()
        .map(move |it| (it.address, (id, (weight * it.footprint as f64) as u64)))
}
