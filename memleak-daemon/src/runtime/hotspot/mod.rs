//! HotSpot, in JDK 11 to 25, read by the description of its structures that it exports.

mod categories;
mod classes;
mod fields;
mod frames;
mod generations;
mod live;
mod objects;
mod roots;
mod streams;
mod vm;

use std::sync::Arc;

use classes::Classes;
pub use frames::code;
use vm::Vm;

use super::{areas, holders::Baseline, memory::Paged};
use crate::{
    heap::{
        pages::Pages,
        runtime::{Asked, Collector, Live},
    },
    model::runtime::Runtime,
    spans::Span,
    target::{Family, Image, Module},
};

const HISTOGRAM: &str = "jcmd PID GC.class_histogram";

struct Hotspot {
    module: Arc<Module>,
    bias: u64,
    /// Or why it is not understood.
    vm: Result<Vm, String>,
    classes: Classes,
    baseline: Baseline,
}

pub fn collector(images: &[Image]) -> Option<Box<dyn Collector>> {
    let image = images.iter().find(|it| it.file.as_ref().is_some_and(|it| Vm::is_in(it)))?;
    let (classes, baseline) = Default::default();
    let (module, vm) = (image.file.clone()?, Err(String::new()));
    Some(Box::new(Hotspot { module, bias: image.bias, vm, classes, baseline }))
}

impl Collector for Hotspot {
    fn family(&self) -> Option<Family> {
        Some(Family::Hotspot)
    }

    fn count(&mut self, pages: &mut Pages, images: &[Image], asked: Asked) -> Live {
        let memory = &mut Paged { pages, images };
        if self.vm.is_err() {
            self.vm = Vm::read(memory, &self.module, self.bias);
        }
        let counts = self.vm.as_ref().map_err(String::clone).and_then(|vm| {
            self.classes.refresh(memory, vm);
            live::count(memory, vm, &mut self.classes, &mut self.baseline, asked)
        });
        counts.unwrap_or_else(Live::not_counted)
    }

    fn describe(&mut self, pages: &mut Pages, images: &[Image], malloc: &[Span]) -> Runtime {
        let memory = &mut Paged { pages, images };
        let vm = self.vm.as_ref().ok();
        let areas = vm.and_then(|vm| categories::divide(memory, vm, &self.classes, malloc));
        let areas = areas.unwrap_or_else(|| areas::by_elimination(pages, images, malloc, None));
        let name = vm.map_or("HotSpot".to_owned(), |vm| format!("HotSpot {}", vm.version));
        Runtime::new(&name, HISTOGRAM, areas)
    }
}
