//! Go 1.18 and later, stripped or not. Its variables are found by their shapes.

mod frames;
mod goroutines;
mod origins;
mod profile;
mod samples;
mod table;

use std::sync::Arc;

pub use frames::code;
use goroutines::Goroutines;
use profile::Profile;
use table::Table;

use super::{areas, memory::Paged};
use crate::{
    heap::{
        pages::Pages,
        runtime::{Asked, Collector, Live},
    },
    model::runtime::Runtime,
    spans::Span,
    target::{Family, Image, Module},
};

const PPROF: &str = "go tool pprof http://HOST:PORT/debug/pprof/heap";
const UNKNOWN: &str = "its tables are not those of Go 1.18 or later";

struct Go {
    module: Arc<Module>,
    bias: u64,
    /// The address of `runtime.MemProfileRate`, unless the file is stripped.
    rate: Option<u64>,
    table: Option<Table>,
    profile: Profile,
    goroutines: Goroutines,
}

pub fn collector(images: &[Image]) -> Option<Box<dyn Collector>> {
    let image = images.iter().find(|it| it.file.as_ref().is_some_and(|it| it.elf.is_go()))?;
    let rate = image.variables.iter().find(|it| it.name == "runtime.MemProfileRate");
    let (table, profile, goroutines) = Default::default();
    let (module, rate) = (image.file.clone()?, rate.map(|it| it.span.start));
    Some(Box::new(Go { module, bias: image.bias, rate, table, profile, goroutines }))
}

impl Collector for Go {
    fn family(&self) -> Option<Family> {
        Some(Family::Go)
    }

    fn count(&mut self, pages: &mut Pages, images: &[Image], _: Asked) -> Live {
        let memory = &mut Paged { pages, images };
        self.table = self.table.take().or_else(|| Table::find(memory, &self.module, self.bias));
        let Some(table) = &self.table else {
            return Live::not_counted(UNKNOWN);
        };
        let mut types = self.goroutines.count(memory, table);
        let why = self.profile.count(memory, table, self.rate).map(|it| types.extend(it)).err();
        Live { types, not_counted: why.map(str::to_owned), ..Live::default() }
    }

    fn describe(&mut self, pages: &mut Pages, images: &[Image], malloc: &[Span]) -> Runtime {
        Runtime::new("Go", PPROF, areas::by_elimination(pages, images, malloc, None))
    }
}
