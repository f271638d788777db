//! CPython 3.9 to 3.14, known by the symbols that it exports for its extensions.

mod build;
mod classes;
mod frames;
mod holders;
mod layout;
mod lines;
mod objects;
mod package;
mod pools;

use std::sync::Arc;

pub use build::Interpreter;
use classes::Classes;
pub use frames::Frames;
pub use package::package_of;

use super::{holders::Baseline, memory::Paged};
use crate::{
    heap::{
        Census, Shape,
        pages::Pages,
        reader::{Extent, Finder, NotUnderstood},
        runtime::Runtime,
    },
    model::Language,
    target::Image,
};

struct Python {
    interpreter: Interpreter,
    classes: Classes,
    baseline: Baseline,
}

pub fn find(images: &[Image]) -> Result<Option<Box<dyn Runtime>>, NotUnderstood> {
    let each = |image: &Image| Interpreter::of(image.file.as_ref()?, |_| Some(image.bias));
    let found = images.iter().find_map(each).transpose().map_err(NotUnderstood)?;
    Ok(found.map(|interpreter| {
        let (classes, baseline) = (Classes::new(interpreter.layout), Baseline::default());
        Box::new(Python { interpreter, classes, baseline }) as _
    }))
}

impl Runtime for Python {
    fn allocator(&self) -> Finder {
        pools::find
    }

    fn begin(&mut self) {
        self.classes.doubt();
    }

    fn class_of(&mut self, pages: &mut Pages, images: &[Image], block: Extent) -> Option<u64> {
        let found = self.classes.object_in(&mut Paged { pages, images }, block.address, block.size);
        found.map(|object| object.class)
    }

    fn shape(&self, class: u64) -> Option<Shape> {
        Some(Shape::Object(Language::Python, Arc::clone(&self.classes.get(class)?.name)))
    }

    fn find_holders(&mut self, pages: &mut Pages, images: &[Image], census: &mut Census) {
        let Self { interpreter, classes, baseline } = self;
        holders::find(&mut Paged { pages, images }, interpreter, classes, baseline, census);
    }
}
