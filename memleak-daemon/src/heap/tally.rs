//! Counts the extents of one allocator's walk by type.

use rustc_hash::FxHashMap;

use super::{
    census::{Block, Census, Count},
    pages::Pages,
    reader::{Extent, State, Walked},
    runtime::Runtime,
    shape::{SIZES, Shape, size_class},
    vtables::Vtables,
    watch::Watch,
};
use crate::{arch::PAGE, model::heap::Allocator, target::Family};

/// Blocks of any further class go by their size.
const MOST_CLASSES: usize = 4096;
/// The sampled blocks of all types together, and of one.
const MOST_SAMPLED: usize = 1 << 16;
const MOST_SAMPLED_OF_A_TYPE: usize = 1 << 14;
/// A runtime has hundreds of types, and its holders tell more than ages do.
const MOST_SAMPLED_OBJECTS: usize = 1 << 10;
/// Extents that are at most this far apart are neighbours.
const GAP: u64 = 64;
/// No allocator cuts a larger slab into small blocks.
const LARGEST_SLAB: u64 = 512 << 10;

pub struct Tally<'a> {
    family: Family,
    vtables: &'a mut Vtables,
    runtime: Option<&'a mut Box<dyn Runtime>>,
    /// The first `SIZES` are the nameless ones.
    types: Vec<Count>,
    /// By the address of a vtable, or of a runtime's class.
    by_address: FxHashMap<u64, usize>,
    by_class: FxHashMap<Shape, usize>,
    totals: Allocator,
    returnable: u64,
    sampled: usize,
    quota: usize,
    /// The free extents just passed, and the used block before them, with its type.
    hole: Hole,
    last_used: Option<(Extent, usize)>,
    blocks: Option<Vec<Block>>,
    watch: Watch<'a>,
}

#[derive(Default)]
struct Hole {
    start: u64,
    end: u64,
    resident: u64,
}

impl<'a> Tally<'a> {
    pub fn new(family: Family, vtables: &'a mut Vtables, keep_blocks: bool) -> Self {
        Self {
            family,
            vtables,
            runtime: None,
            types: (0..SIZES).map(|class| Count::new(family, Shape::Size(class))).collect(),
            by_address: FxHashMap::default(),
            by_class: FxHashMap::default(),
            totals: Allocator { name: family.name().to_owned(), ..Allocator::default() },
            returnable: 0,
            sampled: 0,
            quota: MOST_SAMPLED_OF_A_TYPE,
            hole: Hole::default(),
            last_used: None,
            blocks: keep_blocks.then(Vec::new),
            watch: Watch::new(&[]),
        }
    }

    pub fn knowing(self, runtime: Option<&'a mut Box<dyn Runtime>>) -> Self {
        let quota = if runtime.is_some() { MOST_SAMPLED_OBJECTS } else { self.quota };
        Self { runtime, quota, ..self }
    }

    /// Has it tell what lies at these ascending addresses.
    pub fn watching(self, addresses: &'a [u64]) -> Self {
        Self { watch: Watch::new(addresses), ..self }
    }

    #[inline]
    pub fn add(&mut self, pages: &mut Pages, extent: Extent) {
        let Extent { address, size, footprint, state } = extent;
        let mut kind = 0;
        match state {
            State::Used => kind = self.add_used(pages, extent),
            State::Cached | State::Free | State::Vacant => self.add_free(pages, extent),
        }
        if let Some(blocks) = &mut self.blocks {
            let header = u16::try_from(footprint.saturating_sub(size)).unwrap_or(u16::MAX);
            blocks.push(Block { address, size, kind: kind as u32, header, state });
        }
    }

    #[inline]
    fn add_used(&mut self, pages: &mut Pages, extent: Extent) -> usize {
        let class = self.object(pages, extent).or_else(|| {
            let first = pages.word(extent.address).filter(|&word| self.vtables.may_be_one(word));
            first.filter(|_| extent.size >= 8).and_then(|word| self.class(pages, word))
        });
        let kind = class.unwrap_or_else(|| size_class(extent.footprint));
        self.types[kind].add(extent.footprint);
        if self.types[kind].sample.takes(extent.address) {
            self.sample(pages, extent, kind);
        }
        self.watch.pass(pages, extent, self.types[kind].id);
        if self.hole.resident > 0 {
            self.close_hole(Some((extent, kind)));
        }
        self.last_used = Some((extent, kind));
        kind
    }

    #[inline]
    fn object(&mut self, pages: &mut Pages, extent: Extent) -> Option<usize> {
        let runtime = self.runtime.as_mut()?;
        let class = runtime.class_of(pages, self.vtables.images(), extent)?;
        if let Some(&kind) = self.by_address.get(&class) {
            return Some(kind);
        }
        let shape = runtime.shape(class)?;
        self.name(class, shape).inspect(|&kind| _ = self.types[kind].class.get_or_insert(class))
    }

    fn class(&mut self, pages: &mut Pages, vtable: u64) -> Option<usize> {
        if let Some(&kind) = self.by_address.get(&vtable) {
            return Some(kind);
        }
        let shape = Shape::Class(self.vtables.class(pages, vtable)?);
        self.name(vtable, shape)
    }

    fn name(&mut self, address: u64, shape: Shape) -> Option<usize> {
        if self.by_address.len() >= MOST_CLASSES {
            return None;
        }
        let kind = *self.by_class.entry(shape.clone()).or_insert_with(|| {
            self.types.push(Count::new(self.family, shape));
            self.types.len() - 1
        });
        self.by_address.insert(address, kind);
        Some(kind)
    }

    #[inline(never)]
    fn sample(&mut self, pages: &mut Pages, extent: Extent, kind: usize) {
        let sample = &mut self.types[kind].sample;
        let before = sample.blocks.len();
        sample.add(pages, extent);
        sample.thin(self.quota);
        self.sampled = self.sampled + sample.blocks.len() - before;
        while self.sampled > MOST_SAMPLED {
            self.quota /= 2;
            self.types.iter_mut().for_each(|count| count.sample.thin(self.quota));
            self.sampled = self.types.iter().map(|count| count.sample.blocks.len()).sum();
        }
    }

    fn add_free(&mut self, pages: &mut Pages, Extent { address, size, footprint, state }: Extent) {
        let end = address.saturating_add(size);
        let resident = match pages.resident_bytes(address..end) {
            all if all == size => footprint,
            part => part,
        };
        let add = |total: &mut u64, bytes| *total = total.saturating_add(bytes);
        add(&mut self.totals.free_bytes, footprint);
        add(&mut self.totals.free_resident_bytes, resident);
        add(&mut self.totals.cached_bytes, if state == State::Cached { footprint } else { 0 });
        if size >= PAGE && state != State::Vacant {
            let whole = address.saturating_add(PAGE - 1) / PAGE * PAGE..end / PAGE * PAGE;
            add(&mut self.returnable, pages.resident_bytes(whole));
        }
        if self.hole.resident == 0 || address.abs_diff(self.hole.end) > GAP {
            self.close_hole(None);
            self.hole.start = address;
        }
        self.hole.end = end;
        add(&mut self.hole.resident, resident);
    }

    /// Blames the hole on the block after it or, in a slab, else on the one before.
    fn close_hole(&mut self, next: Option<(Extent, usize)>) {
        let Hole { start, end, resident } = std::mem::take(&mut self.hole);
        // glibc gives memory back only from the end of a heap, so any block above a hole pins it.
        let anywhere = self.family == Family::Glibc;
        let in_slab = |block: &Extent| {
            let length = end.saturating_sub(start);
            !anywhere && length < LARGEST_SLAB && length.is_multiple_of(block.footprint)
        };
        let after = next.filter(|(block, _)| {
            block.address.abs_diff(end) <= GAP && (anywhere || in_slab(block))
        });
        let before = self.last_used.filter(|(block, _)| {
            block.address.saturating_add(block.size).abs_diff(start) <= GAP && in_slab(block)
        });
        if let Some((_, kind)) = after.or(before).filter(|_| resident > 0) {
            let (bytes, objects) = &mut self.types[kind].pinned;
            (*bytes, *objects) = (bytes.saturating_add(resident), *objects + 1);
        }
    }

    /// Adds it to the census, once the walk is known to stand.
    pub fn finish(mut self, walked: Walked, census: &mut Census) {
        self.close_hole(None);
        let mut places = Vec::with_capacity(self.types.len());
        let known: FxHashMap<_, _> = census.types.iter().map(|it| it.id).zip(0..).collect();
        for count in self.types {
            let place = known.get(&count.id).copied();
            places.push(place.unwrap_or(census.types.len() as u32));
            self.totals.used_bytes = self.totals.used_bytes.saturating_add(count.bytes);
            match place {
                Some(place) => census.types[place as usize].absorb(count),
                None => census.types.extend(Some(count).filter(|count| count.objects > 0)),
            }
        }
        if let Some(mut blocks) = self.blocks {
            blocks.iter_mut().for_each(|block| block.kind = places[block.kind as usize]);
            // The shorter list is the one to copy.
            if blocks.len() > census.blocks.len() {
                std::mem::swap(&mut blocks, &mut census.blocks);
            }
            census.blocks.extend(blocks);
            census.records.extend(walked.records);
        }
        census.territory = crate::spans::merge(census.territory.drain(..).chain(walked.territory));
        census.sightings.extend(self.watch.sightings);
        census.allocators.push(self.totals);
        census.returnable_bytes = census.returnable_bytes.saturating_add(self.returnable);
        census.unread_bytes = census.unread_bytes.saturating_add(walked.unread_bytes);
        census.caches_unread |= walked.caches_unread;
    }
}
