//! All that a verdict may rest on.

use rustc_hash::FxHashMap;

use crate::{
    aim::Hunt,
    heap::series::Series,
    model::{Kind, Purpose},
    trend::{Courses, Resident},
    window::Horizon,
};

#[derive(Clone)]
pub struct Evidence<'a> {
    /// By `SiteIndex`.
    pub sites: Vec<Facts>,
    /// The sites of each line of code.
    pub callers: Vec<Vec<usize>>,
    /// The same by the innermost line, be it a library's. One `import` runs thousands of those.
    pub innermost: Vec<Vec<usize>>,
    pub history: &'a Courses,
    /// Present if the heap has lately been seen only in windows, which misleads its history.
    pub windows: Option<&'a [Horizon]>,
    /// Present if probes have been aimed in that time.
    pub hunt: Option<&'a Hunt>,
    /// From attaching on.
    pub resident: &'a [Resident],
    pub coverage: Coverage,
    /// Present if censuses are taken.
    pub census: Option<Censuses<'a>>,
}

#[derive(Clone)]
pub struct Censuses<'a> {
    pub series: &'a Series,
    pub losses: Losses,
}

/// What a scan found lost of each type, by its id.
pub type Losses = FxHashMap<u64, Loss>;

impl Evidence<'_> {
    /// The start of what counts, in seconds since tracing began.
    pub(super) fn start(&self) -> f64 {
        self.history.times[0]
    }

    pub(super) fn now(&self) -> f64 {
        self.history.times[self.history.times.len() - 1]
    }
}

/// What is known of a site besides its course.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub kind: Kind,
    pub purpose: Purpose,
    /// How many of its allocations were recorded.
    pub recorded: i64,
    /// What the allocator spends for each byte requested.
    pub footprint: f64,
    pub loss: Loss,
    /// About the size of its largest live block.
    pub largest: u64,
    /// The id of the type of each of a few of its blocks.
    pub types: Vec<u64>,
}

impl Facts {
    /// About how many of its blocks are of such types, from 0 to 1.
    pub(super) fn share_of(&self, is: impl Fn(u64) -> bool) -> f64 {
        self.types.iter().filter(|&&kind| is(kind)).count() as f64 / self.types.len().max(1) as f64
    }
}

/// A site's blocks to which a scan found no path, and which can't have been freed unseen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Loss {
    pub bytes: u64,
    /// Whether the registers of a running process can't be holding them all.
    pub proven: bool,
}

/// How much of the process was seen.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Tracing began before its first allocation.
    pub from_start: bool,
    /// Why none of its heap can be seen.
    pub blind: Option<String>,
    /// The probes on `mmap` and its kin have lately been out.
    pub mappings_in_windows: bool,
    /// The share of a window that it spends in the probes.
    pub stalled: f64,
    /// Windows have lately been too brief for verdicts of their own.
    pub glances: bool,
    /// The slowest leak that the probes could have seen, in blocks a second.
    pub slowest_visible: f64,
}
