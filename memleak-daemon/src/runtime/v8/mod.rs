//! V8 10 to 14, as Node 18 to 26 have it, read by the constants that it exports for debuggers.

mod frames;
mod layout;
mod live;
mod maglev;
mod names;
mod positions;
mod roots;
mod scripts;
mod shapes;

pub use frames::code;
use layout::Layout;
pub use scripts::package_of;

use super::{
    areas,
    holders::Baseline,
    memory::Paged,
    paths::{GARBAGE, Paths},
    strangers::Stranger,
};
use crate::{
    heap::{
        pages::Pages,
        reader::Extent,
        runtime::{Asked, Collector, Live},
    },
    model::{Language, runtime::Runtime},
    spans::Span,
    target::{Family, Image},
};

const SNAPSHOT: &str = "node inspect -p PID, and there `takeHeapSnapshot()`";
const MOST_STORED: usize = 1 << 20;

struct V8 {
    layout: Layout,
    /// The blocks of this census that may hold handles.
    handles: Vec<u64>,
    /// The addresses of all buffers' contents, live or not.
    stored: Vec<u64>,
    /// The bytes of the live `ArrayBuffer`s, at the last count.
    buffers: Option<u64>,
    paths: Paths,
    baseline: Baseline,
}

pub fn collector(images: &[Image]) -> Option<Box<dyn Collector>> {
    Some(match images.iter().find_map(|image| Layout::of(image.file.as_ref()?))? {
        Ok(layout) => {
            let (handles, stored, buffers, paths, baseline) = Default::default();
            Box::new(V8 { layout, handles, stored, buffers, paths, baseline })
        }
        Err(why) => Box::new(Stranger { name: "V8".to_owned(), command: SNAPSHOT, why }),
    })
}

impl Collector for V8 {
    fn family(&self) -> Option<Family> {
        Some(Family::V8)
    }

    fn meet(&mut self, pages: &mut Pages, block: Extent) {
        self.handles.extend(roots::has_handles(pages, block).then_some(block.address));
        if self.stored.len() < MOST_STORED {
            self.stored.extend(roots::stored(pages, block));
        }
    }

    fn count(&mut self, pages: &mut Pages, images: &[Image], asked: Asked) -> Live {
        let memory = &mut Paged { pages, images };
        match live::count(memory, &self.layout, &mut self.paths, &self.handles, asked) {
            Ok((mut sums, buffers)) => {
                self.stored.iter().for_each(|&block| sums.own(asked, block, GARBAGE));
                self.buffers = Some(buffers);
                sums.live(
                    (Family::V8, Language::Javascript),
                    &self.paths,
                    &mut self.baseline,
                    asked,
                )
            }
            Err(why) => Live::not_counted(why),
        }
    }

    fn describe(&mut self, pages: &mut Pages, images: &[Image], malloc: &[Span]) -> Runtime {
        self.handles.clear();
        self.stored.clear();
        let areas = areas::by_elimination(pages, images, malloc, self.buffers);
        Runtime::new(&format!("V8 {}", self.layout.major), SNAPSHOT, areas)
    }
}
