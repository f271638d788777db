//! Counts the objects that a collection would keep, by following references from the roots.
//!
//! Young objects move while this runs. A stale reference leads to no map, or to an object that is
//! counted twice, so the counts are off by about what the program has in flight.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    layout::{ELEMENTS, Layout, untagged},
    roots,
    shapes::Shape,
};
use crate::heap::runtime::Asked;
use crate::runtime::{
    marks::{CROWDED, Marks},
    memory::{Memory, Paged},
    paths::{ITEM, NO_PATH, PathId, Paths, STACKS},
    sums::Sums,
};

const MOST_MAPS: usize = 1 << 20;
/// The most words that are read, for each that the process has mapped for writing.
const EFFORT: u64 = 2;
/// A scope with more contexts than this has one for each request or the like. What holds those says
/// more than their own variables do.
const FEW_CONTEXTS: u32 = 4;
const NO_ROOTS: &str = "its handles were not found in `malloc`'s blocks, or it has not started yet";

struct Search<'a, 'b, 'c> {
    memory: &'a mut Paged<'b, 'c>,
    layout: &'a Layout,
    paths: &'a mut Paths,
    asked: Asked<'a>,
    marks: Marks,
    /// By the address of a map.
    shapes: FxHashMap<u64, Option<Shape>>,
    /// By its address: the path of each of its variables, and how many contexts it has had.
    scopes: FxHashMap<u64, (Rc<[PathId]>, u32)>,
    effort: u64,
    sums: Sums,
    buffers: u64,
}

/// With the bytes that the `ArrayBuffer`s among them have outside the heap. Its error is a clause.
pub fn count(
    memory: &mut Paged,
    layout: &Layout,
    paths: &mut Paths,
    handles: &[u64],
    asked: Asked,
) -> Result<(Sums, u64), &'static str> {
    let strong =
        Vec::from_iter(handles.iter().flat_map(|&block| roots::strong(memory.pages, block)));
    if strong.is_empty() {
        return Err(NO_ROOTS);
    }
    // The heap grows by many small mappings.
    memory.pages.remap();
    let writable = memory.pages.mappings().iter().filter(|mapping| mapping.writable);
    let effort = EFFORT * writable.map(|mapping| mapping.size() / 8).sum::<u64>();
    let (marks, (shapes, scopes, sums, buffers)) = (Marks::new(asked.room), Default::default());
    let mut search =
        Search { memory, layout, paths, asked, marks, shapes, scopes, effort, sums, buffers };
    search.spread(strong, NO_PATH);
    let stack = roots::stack_words(search.memory.pages);
    search.spread(stack, STACKS);
    if search.marks.is_crowded { Err(CROWDED) } else { Ok((search.sums, search.buffers)) }
}

impl Search<'_, '_, '_> {
    fn spread(&mut self, references: Vec<u64>, path: PathId) {
        references.into_iter().for_each(|reference| self.follow(reference, path));
        while let Some((object, path)) = self.marks.take() {
            self.visit(object, path);
        }
    }

    #[inline]
    fn follow(&mut self, reference: u64, path: PathId) {
        let is_mapped = |&it: &u64| {
            self.marks.is_near(it) || self.memory.pages.mapping(it).is_some_and(|it| it.writable)
        };
        if let Some(object) = untagged(reference).filter(is_mapped) {
            self.marks.reach(object, path);
        }
    }

    fn visit(&mut self, object: u64, path: PathId) -> Option<()> {
        let first = self.memory.word(object)?;
        let Some(map) = untagged(first) else {
            // The collector leaves an object's new address in its place.
            return (first % 8 == 0).then(|| self.follow(first + 1, path));
        };
        let shape = self.shape(map)?;
        let (size, references) = shape.measure(self.memory, self.layout, object)?;
        self.memory.pages.mapping(object + size - 1)?;
        self.effort = self.effort.checked_sub(references.end / 8)?;
        self.sums.add(shape.name, path, size);
        let types = &self.layout.types;
        if shape.kind == types.buffer {
            self.buffers =
                self.buffers.saturating_add(self.memory.field(object, self.layout.buffer_length));
            self.sums.own(self.asked, self.memory.field(object, self.layout.buffer_contents), path);
        }
        let variables =
            types.contexts.contains(&shape.kind).then(|| self.variables(object, path)).flatten();
        let variables = variables.as_deref().unwrap_or_default();
        let (inner, named) =
            (self.paths.extend(path, ITEM), size.saturating_sub(8 * variables.len() as u64));
        for offset in references.step_by(8) {
            let variable = offset.checked_sub(named).map(|it| variables[it as usize / 8]);
            let path = match offset {
                // A map, and the prototype that it leads to, are no one's.
                0 => NO_PATH,
                _ => variable.filter(|&it| it != NO_PATH).unwrap_or(inner),
            };
            let reference = self.memory.field(object, offset);
            self.follow(reference, path);
        }
        Some(())
    }

    fn shape(&mut self, map: u64) -> Option<Shape> {
        if self.shapes.len() >= MOST_MAPS {
            self.shapes.clear();
        }
        *self
            .shapes
            .entry(map)
            .or_insert_with(|| Shape::read(self.memory, self.layout, self.paths, map))
    }

    /// Each of a context's variables is the root of a path. `path` is the context's own.
    fn variables(&mut self, context: u64, path: PathId) -> Option<Rc<[PathId]>> {
        let scope = self.layout.typed(self.memory, context, ELEMENTS, self.layout.types.scope)?;
        if self.scopes.len() >= MOST_MAPS {
            self.scopes.clear();
        }
        let read = || {
            let root = |name: Option<String>| {
                // The compiler's own begin with a dot.
                let name = name.filter(|name| name != "this" && !name.starts_with('.'));
                name.map_or(NO_PATH, |name| {
                    let word = self.paths.word(&name);
                    self.paths.root(word)
                })
            };
            (self.layout.variables(self.memory, scope).into_iter().map(root).collect(), 0)
        };
        let (variables, contexts) = self.scopes.entry(scope).or_insert_with(read);
        *contexts = contexts.saturating_add(1);
        (*contexts <= FEW_CONTEXTS || path <= STACKS).then(|| variables.clone())
    }
}
