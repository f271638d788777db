//! Runtimes whose heaps can't be read. Their memory can still be told from `malloc`'s.

use super::areas;
use crate::{
    heap::{
        pages::Pages,
        runtime::{Asked, Collector, Live},
    },
    model::runtime::Runtime,
    spans::Span,
    target::Image,
};

/// How a file's name starts, the runtime that it is, and the command that looks into its heap.
const KNOWN: [(&str, &str, &str); 2] = [
    ("libj9vm", "OpenJ9", "jcmd PID GC.class_histogram"),
    ("libcoreclr", ".NET", "dotnet-gcdump report -p PID"),
];

pub struct Stranger {
    pub name: String,
    pub command: &'static str,
    /// A clause.
    pub why: String,
}

pub fn collector(images: &[Image]) -> Option<Box<dyn Collector>> {
    let is_loaded = |it: &(&str, _, _)| images.iter().any(|image| image.name.starts_with(it.0));
    let (_, name, command) = KNOWN.into_iter().find(is_loaded)?;
    let why = "memleak does not know this runtime".to_owned();
    Some(Box::new(Stranger { name: name.to_owned(), command, why }))
}

impl Collector for Stranger {
    fn count(&mut self, _: &mut Pages, _: &[Image], _: Asked) -> Live {
        Live::not_counted(&self.why)
    }

    fn describe(&mut self, pages: &mut Pages, images: &[Image], malloc: &[Span]) -> Runtime {
        Runtime::new(&self.name, self.command, areas::by_elimination(pages, images, malloc, None))
    }
}
