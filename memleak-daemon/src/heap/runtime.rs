//! What a census asks of a language's runtime.

use rustc_hash::FxHashMap;

use super::{
    census::{Census, Count},
    pages::Pages,
    reader::{Extent, Finder, NotUnderstood},
    shape::Shape,
};
use crate::{
    model::{self, scan::Holder},
    spans::Span,
    target::{Family, Image},
};

/// A runtime that has been found in one program image. It serves for census after census.
pub trait Runtime: Send {
    /// Of the allocator that it has for its own small blocks.
    fn allocator(&self) -> Finder;

    /// Call it before each census.
    fn begin(&mut self);

    /// The address of the class of the object in a block, if that holds one.
    fn class_of(&mut self, pages: &mut Pages, images: &[Image], block: Extent) -> Option<u64>;

    fn shape(&self, class: u64) -> Option<Shape>;

    /// Takes the census's blocks, and gives its types their holders.
    fn find_holders(&mut self, pages: &mut Pages, images: &[Image], census: &mut Census);
}

/// Looks for one runtime among a program's files. Its error is a whole sentence.
pub type RuntimeFinder = fn(&[Image]) -> Result<Option<Box<dyn Runtime>>, NotUnderstood>;

#[derive(Clone, Copy)]
pub struct Asked<'a> {
    /// How many bytes of memleak's memory a count may take.
    pub room: u64,
    /// A sample of the allocators' blocks by address: each one's type, and the bytes that it stands for.
    pub blocks: &'a FxHashMap<u64, (u64, u64)>,
}

/// What a collection would keep.
#[derive(Default)]
pub struct Live {
    pub types: Vec<Count>,
    /// Of the allocators' types whose blocks those objects own, by id.
    pub holders: FxHashMap<u64, Vec<Holder>>,
    /// Why that is not all, as a clause.
    pub not_counted: Option<String>,
}

impl Live {
    pub fn not_counted(why: impl Into<String>) -> Self {
        Self { not_counted: Some(why.into()), ..Self::default() }
    }
}

/// A runtime that has a collected heap of its own. It serves for census after census.
pub trait Collector: Send {
    /// `None` if it never has counts.
    fn family(&self) -> Option<Family> {
        None
    }

    /// Hears of each block in use that an allocator has, before the rest of each census.
    fn meet(&mut self, _pages: &mut Pages, _block: Extent) {}

    fn count(&mut self, pages: &mut Pages, images: &[Image], asked: Asked) -> Live;

    /// Ends each census. `malloc` is the memory that the allocators hand out.
    fn describe(
        &mut self,
        pages: &mut Pages,
        images: &[Image],
        malloc: &[Span],
    ) -> model::runtime::Runtime;
}

pub type CollectorFinder = fn(&[Image]) -> Option<Box<dyn Collector>>;
