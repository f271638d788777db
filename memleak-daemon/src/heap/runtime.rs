//! What a census asks of a language's runtime.

use super::{
    census::Census,
    pages::Pages,
    reader::{Extent, Finder, NotUnderstood},
    shape::Shape,
};
use crate::target::Image;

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
