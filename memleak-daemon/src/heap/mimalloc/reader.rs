//! Finds the heaps of either major version, which share only the way that a page keeps its blocks.

use super::{blocks::Blocks, map::Map, paged, segmented};
use crate::{
    heap::{
        pages::Pages,
        reader::{Data, NotUnderstood, Reader, Sink, Walked},
    },
    target::Family,
};

struct Mimalloc {
    /// Whether there are segments, as in version 2. They are found by address, whoever owns them.
    segmented: bool,
    /// One for each copy of version 3.
    maps: Vec<Map>,
}

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let mut maps: Vec<Map> = Vec::new();
    for map in data.iter().flat_map(|data| Map::find(pages, &data.span)) {
        if !maps.contains(&map) {
            maps.push(map);
        }
    }
    let segmented = segmented::any(pages);
    if segmented || !maps.is_empty() {
        return Ok(Some(Box::new(Mimalloc { segmented, maps })));
    }
    data.iter().find(|data| data.name.starts_with("libmimalloc")).map_or(Ok(None), |data| {
        Err(NotUnderstood(format!(
            "{} is loaded, but either has no blocks or is not a release build of 2.0.9 to 3.6",
            data.name
        )))
    })
}

impl Reader for Mimalloc {
    fn family(&self) -> Family {
        Family::Mimalloc
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let mut blocks = Blocks::new(sink);
        if self.segmented {
            segmented::walk(pages, &mut blocks);
        }
        for map in &self.maps {
            let damaged =
                || NotUnderstood("mimalloc's map of pages is damaged or swapped out".into());
            paged::walk(pages, map, &mut blocks).ok_or_else(damaged)?;
        }
        blocks.finish()
    }
}
