//! Takes census after census of one program image, from any address space.

use std::{sync::Arc, time::Instant};

use anyhow::Result;

use super::{
    census::Census,
    collected::Collected,
    data,
    pages::Pages,
    reader::{Extent, Finder, NotUnderstood, Reader, State},
    referrers,
    runtime::{CollectorFinder, Runtime, RuntimeFinder},
    tally::Tally,
    vtables::Vtables,
};
use crate::target::{Image, space::AddressSpace};

/// While any allocator is known, the others are looked for at every so many censuses.
const SEARCH_EVERY: u64 = 16;
/// About what finding holders takes for each block.
const BYTES_TO_HOLD: u64 = 128;

const CROWDED: &str = "the holders of its objects were not looked for, as that would take more memory \
    than memleak can spare. Raise its limit, or run `memleak heap` outside it";

/// What a census gives besides its counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    /// What points to the nameless types. It takes a bounded number of further reads.
    pub referrers: bool,
    /// Every extent, at 24 bytes each.
    pub blocks: bool,
    /// Who holds a runtime's objects, unless finding that would take more than so many bytes.
    pub holders: Option<u64>,
}

pub struct Counter {
    /// Each finder, and what it last found.
    allocators: Vec<(Finder, Found)>,
    vtables: Vtables,
    runtimes: &'static [RuntimeFinder],
    runtime: Result<Option<Box<dyn Runtime>>, NotUnderstood>,
    /// Whether a runtime's own allocator is read too.
    reads_pools: bool,
    collectors: (&'static [CollectorFinder], fn() -> u64),
    collected: Option<Collected>,
    taken: u64,
    /// How many blocks the last census found in use, and whether those were too many for holders.
    objects: Option<u64>,
    is_crowded: bool,
    /// The ascending addresses that a census has sightings of.
    pub watched: Vec<u64>,
}

type Found = Result<Option<Box<dyn Reader>>, NotUnderstood>;

impl Counter {
    /// Without `images`, no class or global has a name.
    pub fn new(finders: &[Finder], images: impl Into<Arc<[Image]>>) -> Self {
        let allocators = finders.iter().map(|&finder| (finder, Ok(None))).collect();
        let (vtables, runtime) = (Vtables::new(images.into()), Ok(None));
        let (runtimes, reads_pools, taken, objects, is_crowded, watched) = Default::default();
        Self {
            allocators,
            vtables,
            runtimes,
            runtime,
            reads_pools,
            collectors: (&[], || 0),
            collected: None,
            taken,
            objects,
            is_crowded,
            watched,
        }
    }

    /// Has it count these runtimes' objects by class. Without `pools`, only those from `malloc`.
    pub fn knowing(mut self, runtimes: &'static [RuntimeFinder], pools: bool) -> Self {
        (self.runtimes, self.reads_pools) = (runtimes, pools);
        self.find_runtime();
        self
    }

    /// Has it count these runtimes' own heaps too, in as many bytes as `room` then allows.
    pub fn collecting(mut self, collectors: &'static [CollectorFinder], room: fn() -> u64) -> Self {
        self.collectors = (collectors, room);
        self.find_runtime();
        self
    }

    pub fn has_collector(&self) -> bool {
        self.collected.is_some()
    }

    /// For when the program has loaded or unloaded a library.
    pub fn set_images(&mut self, images: Vec<Image>) {
        (self.vtables, self.taken) = (Vtables::new(images.into()), 0);
        self.find_runtime();
    }

    fn find_runtime(&mut self) {
        if self.collected.is_none() {
            let (finders, room) = self.collectors;
            let found = finders.iter().find_map(|find| find(self.vtables.images()));
            self.collected = found.map(|collector| Collected::new(collector, room));
        }
        if !matches!(self.runtime, Ok(Some(_))) {
            let mut found = self.runtimes.iter().map(|find| find(self.vtables.images()));
            self.runtime = found.find_map(Result::transpose).transpose();
            let runtime = self.runtime.iter().flatten().filter(|_| self.reads_pools);
            self.allocators.extend(runtime.map(|runtime| (runtime.allocator(), Ok(None))));
        }
    }

    /// Fails only if the address space went away meanwhile.
    pub fn take(&mut self, space: &dyn AddressSpace, wanted: Wanted) -> Result<Census> {
        let room = wanted.holders.filter(|_| matches!(self.runtime, Ok(Some(_))));
        if let Some(room) = room {
            if self.objects.is_none() {
                self.take(space, Wanted::default())?;
            }
            self.is_crowded = self.objects.unwrap_or(0) > room / BYTES_TO_HOLD;
        }
        let (mut pages, holders) = (Pages::new(space)?, room.is_some() && !self.is_crowded);
        let began = Instant::now();
        let mut census = self.count(&mut pages, wanted.blocks || holders);
        let took = began.elapsed();
        (census.referrers_sought, census.holders_sought) = (wanted.referrers, holders);
        self.objects = Some(census.types.iter().map(|count| count.objects).sum());
        match &mut self.runtime {
            Ok(Some(runtime)) if holders => {
                runtime.find_holders(&mut pages, self.vtables.images(), &mut census)
            }
            Ok(Some(_)) if self.is_crowded => census.runtime_unread = Some(CROWDED.to_owned()),
            Err(why) => census.runtime_unread = Some(why.0.clone()),
            Ok(_) => {}
        }
        // Holders say more, where there are any.
        if wanted.referrers && !matches!(self.runtime, Ok(Some(_)) if !self.is_crowded) {
            referrers::find(&mut census.types, &mut pages, self.vtables.images());
        }
        if let Some(collected) = &mut self.collected {
            collected.add_to(&mut census, &mut pages, self.vtables.images(), took);
        }
        pages.finish()?;
        Ok(census)
    }

    fn count(&mut self, pages: &mut Pages, keeps_blocks: bool) -> Census {
        let data = data::of(self.vtables.images(), pages.mappings());
        let any = self.allocators.iter().any(|(_, found)| matches!(found, Ok(Some(_))));
        let search = !any || self.taken.is_multiple_of(SEARCH_EVERY);
        self.taken += 1;
        let mut runtime = self.runtime.as_mut().ok().and_then(Option::as_mut);
        runtime.iter_mut().for_each(|runtime| runtime.begin());
        let mut census = Census::default();
        for (finder, found) in &mut self.allocators {
            if found.as_ref().map_or(true, |reader| reader.is_none() && search) {
                *found = finder(pages, &data);
            }
            if let Ok(Some(reader)) = found {
                let mut tally = Tally::new(reader.family(), &mut self.vtables, keeps_blocks)
                    .knowing(runtime.as_deref_mut())
                    .watching(&self.watched);
                let mut sink = |pages: &mut Pages, extent: Extent| {
                    tally.add(pages, extent);
                    if let Some(collected) =
                        self.collected.as_mut().filter(|_| extent.state == State::Used)
                    {
                        collected.collector.meet(pages, extent);
                    }
                };
                match reader.walk(pages, &mut sink) {
                    Ok(walked) => tally.finish(walked, &mut census),
                    Err(why) => *found = Err(why),
                }
            }
            census.not_understood.extend(found.as_ref().err().map(|why| why.0.clone()));
        }
        census
    }
}
