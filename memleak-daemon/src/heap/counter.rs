//! Takes census after census of one program image, from any address space.

use std::sync::Arc;

use anyhow::Result;

use super::{
    census::Census,
    data,
    pages::Pages,
    reader::{Finder, NotUnderstood, Reader},
    referrers,
    tally::Tally,
    vtables::Vtables,
};
use crate::target::{Image, space::AddressSpace};

/// While any allocator is known, the others are looked for at every so many censuses.
const SEARCH_EVERY: u64 = 16;

/// What a census gives besides its counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    /// What points to the nameless types. It takes a bounded number of further reads.
    pub referrers: bool,
    /// Every extent, at 24 bytes each.
    pub blocks: bool,
}

pub struct Counter {
    /// Each finder, and what it last found.
    allocators: Vec<(Finder, Found)>,
    vtables: Vtables,
    taken: u64,
    /// The ascending addresses that a census has sightings of.
    pub watched: Vec<u64>,
}

type Found = Result<Option<Box<dyn Reader>>, NotUnderstood>;

impl Counter {
    /// Without `images`, no class or global has a name.
    pub fn new(finders: &[Finder], images: impl Into<Arc<[Image]>>) -> Self {
        let allocators = finders.iter().map(|&finder| (finder, Ok(None))).collect();
        Self { allocators, vtables: Vtables::new(images.into()), taken: 0, watched: Vec::new() }
    }

    /// For when the program has loaded or unloaded a library.
    pub fn set_images(&mut self, images: Vec<Image>) {
        (self.vtables, self.taken) = (Vtables::new(images.into()), 0);
    }

    /// Fails only if the address space went away meanwhile.
    pub fn take(&mut self, space: &dyn AddressSpace, wanted: Wanted) -> Result<Census> {
        let mut pages = Pages::new(space)?;
        let data = data::of(self.vtables.images(), pages.mappings());
        let any = self.allocators.iter().any(|(_, found)| matches!(found, Ok(Some(_))));
        let search = !any || self.taken.is_multiple_of(SEARCH_EVERY);
        self.taken += 1;
        let mut census = Census { referrers_sought: wanted.referrers, ..Census::default() };
        for (finder, found) in &mut self.allocators {
            if found.as_ref().map_or(true, |reader| reader.is_none() && search) {
                *found = finder(&mut pages, &data);
            }
            if let Ok(Some(reader)) = found {
                let mut tally = Tally::new(reader.family(), &mut self.vtables, wanted.blocks)
                    .watching(&self.watched);
                match reader.walk(&mut pages, &mut |pages, extent| tally.add(pages, extent)) {
                    Ok(walked) => tally.finish(walked, &mut census),
                    Err(why) => *found = Err(why),
                }
            }
            census.not_understood.extend(found.as_ref().err().map(|why| why.0.clone()));
        }
        if wanted.referrers {
            referrers::find(&mut census.types, &mut pages, self.vtables.images());
        }
        pages.finish()?;
        Ok(census)
    }
}
