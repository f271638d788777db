//! What the reader of each allocator's records does.

use super::pages::Pages;
use crate::{spans::Span, target::Family};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The program has it.
    Used,
    /// The program has freed it, and it waits in a thread's cache or a list of that kind.
    Cached,
    /// Free in the allocator's own books. Neighbours may come as one extent.
    Free,
    /// The same, in a slab that has blocks in use, so that it can't go back to the kernel.
    Vacant,
}

/// A block, or a stretch of free memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// What `malloc` returned.
    pub address: u64,
    /// The bytes from there that the program may use.
    pub size: u64,
    /// What it takes from the heap, with its header.
    pub footprint: u64,
    pub state: State,
}

/// What a walk found besides its extents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Walked {
    /// The memory that the allocator hands out, in no order. What lies in it and in no used extent
    /// holds no pointer of the program's.
    pub territory: Vec<Span>,
    /// Those of its own records that could point to a used block, in no order.
    pub records: Vec<Span>,
    /// Bytes that were left out, because their records were swapped out, damaged, or changed each
    /// time that they were read. With any, the totals are not exact.
    pub unread_bytes: u64,
    /// Whether blocks that are only cached may have been given as used. Nor are they exact then.
    pub caches_unread: bool,
}

/// Why an allocator that is there can't be read, as a clause for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotUnderstood(pub String);

/// Takes each extent, and may read its contents.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Pages, Extent);

/// An allocator that has been found in one program image. It serves for census after census.
pub trait Reader: Send {
    fn family(&self) -> Family;

    /// Gives `sink` each extent once, in long ascending runs. No two overlap, and none is given
    /// before the records that it rests on have been checked against each other.
    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood>;
}

/// The writable data of one loaded file, with its `.bss`: where an allocator keeps its roots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    /// The file's name. A statically linked allocator is in the program's.
    pub name: String,
    pub span: Span,
}

/// Looks for one allocator by the shape of its records. `None` if the process has none in use.
pub type Finder = fn(&mut Pages, &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood>;
