//! Everything that can change the books.

use serde::{Deserialize, Serialize};

use crate::{
    aim::{Covered, Example, Source},
    heap::{Sighting, look::Look},
    model::{Nanos, SiteIndex},
    spans::Span,
    target::Family,
    trend::IntervalOp,
};

/// A call that made a block or a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub address: u64,
    pub size: u64,
    pub at: Nanos,
    /// `None` if the allocator made it for itself.
    pub site: Option<SiteIndex>,
    pub tid: u32,
    pub thread_name: [u8; 16],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// With the mean bytes between samples, or zero.
    Allocated(Call, u64),
    Freed(u64),
    /// `realloc` has begun. Unless it `may_fail`, the block is gone for good.
    Resizing {
        tid: u32,
        address: u64,
        may_fail: bool,
    },
    ResizeFailed {
        tid: u32,
        address: u64,
    },
    /// With whether it allows any access.
    Mapped(Call, bool),
    Unmapped(Span),
    /// `mremap` has begun, ended or failed.
    Moving {
        tid: u32,
        pages: Span,
    },
    Moved(Call),
    MoveFailed {
        tid: u32,
    },
    Protected {
        pages: Span,
        usable: bool,
        at: Nanos,
    },
    /// All that the process had mapped at that time.
    StillMapped(Vec<Span>, Nanos),
    /// The blocks and mappings at these sorted addresses may have been freed unseen.
    Missed(Vec<u64>),
    /// Each allocation `until` that time stands for `weight`, to make up for the gap before it.
    WindowOpened {
        until: Nanos,
        weight: f64,
    },
    WindowClosed,
    /// Blocks that outlived a window were read: each one's address, birth and fingerprint, which is
    /// `None` for memory that is gone.
    Printed {
        prints: Vec<(u64, Nanos, Option<u64>)>,
        at: Nanos,
        ends_window: bool,
    },
    /// A hunt for the sites of what grows begins, or goes on. `alone` says that every call that is
    /// known to run has a cold probe.
    Hunting {
        at: Nanos,
        alone: bool,
    },
    HuntEnded,
    /// Only the sieve is to see these sites.
    Retired(Vec<SiteIndex>),
    /// The cold probes have gone in, or come out.
    Cold {
        at: Nanos,
        are_in: bool,
    },
    /// An aimed probe saw a block made. Its size may be unknown, and is zero then.
    Landed(Call, Source),
    /// How the block that the sieve last saw at an address looked, just after.
    Glimpsed(u64, Look),
    Covered(Covered),
    /// Marked blocks were read for the first time: each one's address, birth and look.
    Looked(Vec<(u64, Nanos, Look)>),
    /// What a census found at the watched addresses, each with the birth of the block that was there.
    Sighted(Vec<(u64, Nanos, Option<Sighting>)>, Nanos),
    /// A few lasting blocks of each site; and each site that makes parts of another's, with that one.
    Examined(Vec<Example>, Vec<(SiteIndex, SiteIndex)>),
    /// Keeps only the blocks that a sample of this interval would have.
    Thinned(u64),
    Resident {
        at: Nanos,
        anonymous: u64,
        writable: u64,
    },
    /// Ends an interval. `lost_events` is the total so far.
    Tick {
        at: Nanos,
        lost_events: u64,
    },
    Edited(IntervalOp, Nanos),
    /// The allocator whose rounding applies.
    Allocator(Family),
    /// The last entry that counts. `saw_all` says that no allocation went unrecorded.
    Closed {
        saw_all: bool,
    },
}
