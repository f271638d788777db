//! What a scan found. It names and counts memory, and never holds any of its contents.

use serde::{Deserialize, Serialize};

use super::Language;

/// Null until a scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessScan {
    pub unreachable_bytes: Option<u64>,
    #[serde(rename = "scan")]
    pub summary: Option<Summary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub target: TargetState,
    /// When the heap was seen, in seconds since tracing began.
    pub at_seconds: f64,
    pub duration_seconds: f64,
    pub paused_seconds: Option<f64>,
    pub passes: u32,
    /// Resident memory read in one pass.
    pub read_bytes: u64,
    /// Memory left unread because it was swapped out.
    pub swapped_bytes: u64,
    /// Recorded blocks and mappings.
    pub blocks: u64,
    /// The roots that were treated as weak.
    pub weak: Vec<String>,
    /// What they alone hold.
    pub weakly_held_bytes: u64,
    /// What this scan could not see, a sentence each.
    pub limits: Vec<String>,
    /// By retained bytes, descending.
    pub largest_holders: Vec<Retainer>,
    /// By live bytes, descending.
    pub classes: Vec<Class>,
}

/// What the target was doing while its memory was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetState {
    #[default]
    Running,
    Paused,
    Exiting,
    /// It was read from a core file.
    Dumped,
}

/// A root or a block, and all that is reached only through it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retainer {
    #[serde(flatten)]
    pub origin: Origin,
    /// Null for a root.
    pub address: Option<u64>,
    pub class: Option<String>,
    pub retained_bytes: u64,
    pub retained_objects: u64,
}

/// Where pointers lie: in a root, or in the blocks of a site.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The root's name, or the site's function.
    pub name: String,
    /// Null for a site.
    pub root_kind: Option<RootKind>,
    /// The site's id; null for a root.
    pub site: Option<String>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum RootKind {
    Global,
    Tls,
    Stack,
    Register,
    /// Memory that the program mapped, and to which no pointer was found.
    Mapping,
    /// Memory in no recorded block, to which no path from a named root was found.
    Untraced,
    /// Objects that nothing refers to, though their counts of references are above zero.
    ReferenceLeak,
    /// Cycles that wait for the collector; and the same where that is turned off.
    Garbage,
    Uncollected,
    /// No path was found, yet the blocks are not proven lost.
    #[default]
    #[serde(other)]
    Unknown,
}

/// The live blocks of one class, which a vtable or debug information has named.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Class {
    pub name: String,
    pub live_bytes: u64,
    pub live_objects: u64,
}

/// Null until a scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SiteScan {
    pub unreachable_bytes: Option<u64>,
    /// One entry for each root, by bytes, descending.
    pub held_by: Option<Vec<Holder>>,
    #[serde(rename = "scan")]
    pub detail: Option<Detail>,
}

impl SiteScan {
    /// The unreachable bytes that no weak root accounts for.
    pub fn lost_bytes(&self) -> u64 {
        let weak = self.detail.as_ref().map_or(0, |detail| detail.weakly_held_bytes);
        self.unreachable_bytes.unwrap_or(0).saturating_sub(weak)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub root: String,
    pub root_kind: RootKind,
    /// Where in a named variable the pointer lies.
    pub root_offset: Option<u64>,
    /// The way to one of the blocks, as far as it is known: `till.refunds[...].note` or, with no
    /// debug information, `server+16 -> Session+8`.
    pub path: Option<String>,
    /// Whether a native path begins with fields.
    pub by_field: bool,
    pub bytes: u64,
    /// Site ids, from the root down, without the held site itself.
    pub via: Vec<String>,
    /// An entry for each of `via`.
    pub steps: Vec<Step>,
    /// Whether the path crosses untraced memory, where the bounds of blocks are guessed.
    pub inferred: bool,
    /// Whose words `root` and `path` are in. Only native ones come from a scan.
    pub language: Language,
    /// What it has gained since holders were first looked for. A slight gain is zero.
    pub gained_bytes: Option<u64>,
}

impl Holder {
    /// The most that it may have gained.
    pub fn gain(&self) -> f64 {
        self.gained_bytes.unwrap_or(self.bytes) as f64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub function: String,
    /// How many of the site's blocks point to the next step's.
    pub objects: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    pub unreachable_objects: u64,
    /// What all roots hold, and how many they are: `held_by` lists only the largest.
    pub held_bytes: u64,
    pub roots: u64,
    /// The part of `unreachable_bytes` that weak roots still hold.
    pub weakly_held_bytes: u64,
    /// Bytes to which no pointer was found, but whose loss the scan could not confirm.
    pub unconfirmed_bytes: u64,
    /// The lost structures that begin with a block of this site.
    pub lost: Option<Lost>,
    /// The site that begins most of the other lost structures in which this site's blocks hang.
    pub lost_with: Option<Share>,
    /// By pointers, descending.
    pub pointed_from: Vec<Referrer>,
    /// The class of most of the site's bytes that have one.
    pub class: Option<String>,
    /// How many bytes are of that class.
    pub class_bytes: u64,
    /// A block to give to `memleak inspect`.
    pub example_address: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lost {
    pub structures: u64,
    /// How many of the structures point back to their first block.
    pub cycles: u64,
    /// Everything in the structures, whichever site it came from.
    pub bytes: u64,
    pub objects: u64,
    /// The same by site, descending.
    pub parts: Vec<Share>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub site: String,
    pub function: String,
    pub bytes: u64,
    pub objects: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Referrer {
    #[serde(flatten)]
    pub origin: Origin,
    /// Pointers seen, not scaled up under sampling.
    pub pointers: u64,
}
