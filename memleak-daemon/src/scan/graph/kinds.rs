//! What a piece of the target's memory can be.

/// Memory whose role is known, apart from blocks. Threads and modules are given by their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Data {
        module: usize,
    },
    Tls {
        thread: usize,
        pointer: u64,
    },
    Stack {
        thread: usize,
    },
    EndedThread,
    /// Stack that is no longer in use.
    Dead,
}

/// What a node of the graph holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// With its place among the heap's blocks.
    Block(u32),
    /// With its place among the layout's mappings.
    Mapping(u32),
    /// Untraced, and in use by the census. Unlike those below, it can be lost.
    Counted,
    /// Untraced, with bounds from the allocator.
    Chunk,
    /// Untraced, with guessed bounds.
    Fragment,
}
