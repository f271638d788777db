//! The process's memory as the kernel counts it.

use serde::{Deserialize, Serialize};

use super::runtime::Runtime;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessMemory {
    /// Swap counts as resident here, so that paging out does not hide a leak.
    pub resident_growth_bytes_per_second: Option<f64>,
    /// Null unless resident memory clearly grows.
    pub time_to_limit_seconds: Option<f64>,
    pub memory_limit: Option<Limit>,
    /// Oldest first, thinned to a few dozen points.
    pub resident_series: Vec<ResidentPoint>,
    /// Finer and rarer than `resident_series`. The first is from attaching.
    pub category_series: Vec<CategoryPoint>,
    pub reconciliation: Option<Reconciliation>,
}

/// The totals that the kernel keeps ready, and that cost nothing to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resident {
    /// Heap, thread stacks and other anonymous memory.
    pub anonymous_bytes: u64,
    /// Files and code.
    pub file_bytes: u64,
    pub shared_bytes: u64,
    pub swap_bytes: u64,
    /// Private, writable address space, touched or not.
    pub writable_bytes: u64,
    pub threads: u64,
}

impl Resident {
    /// Everything in RAM.
    pub fn bytes(&self) -> u64 {
        self.anonymous_bytes.saturating_add(self.file_bytes).saturating_add(self.shared_bytes)
    }

    /// What the kernel cannot drop under pressure, in RAM or in swap: the figure that a leak raises.
    pub fn held_bytes(&self) -> u64 {
        self.anonymous_bytes.saturating_add(self.shared_bytes).saturating_add(self.swap_bytes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResidentPoint {
    /// Since tracing began.
    pub seconds: f64,
    #[serde(flatten)]
    pub resident: Resident,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CategoryPoint {
    /// Since tracing began.
    pub seconds: f64,
    pub categories: Vec<Usage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Heap,
    ThreadStacks,
    #[default]
    OtherAnonymous,
    Files,
    Code,
    Shared,
}

impl Category {
    pub const ALL: [Self; 6] = [
        Self::Heap,
        Self::ThreadStacks,
        Self::OtherAnonymous,
        Self::Files,
        Self::Code,
        Self::Shared,
    ];

    /// The name in JSON and in labels.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::ThreadStacks => "thread_stacks",
            Self::OtherAnonymous => "other_anonymous",
            Self::Files => "files",
            Self::Code => "code",
            Self::Shared => "shared",
        }
    }

    /// The name for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::Heap => "heap and arenas",
            Self::ThreadStacks => "thread stacks",
            Self::OtherAnonymous => "other anonymous",
            other => other.as_str(),
        }
    }
}

/// One category's share of an address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub category: Category,
    /// Stacks, for thread stacks; otherwise mappings that allow access.
    pub count: u64,
    /// All of its address space.
    pub reserved_bytes: u64,
    /// The part of that which allows access.
    pub committed_bytes: u64,
    /// The part of that which is in RAM.
    pub resident_bytes: u64,
    pub swap_bytes: u64,
}

impl Usage {
    /// A category's entry in a list, or zeros.
    pub fn of(category: Category, list: &[Self]) -> Self {
        let found = list.iter().find(|usage| usage.category == category);
        found.copied().unwrap_or(Self { category, ..Self::default() })
    }
}

/// The memory limit that the process will meet first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limit {
    pub source: LimitSource,
    /// The cgroup that sets it.
    pub cgroup: Option<String>,
    pub limit_bytes: u64,
    /// By every process under the limit, less the file cache that the kernel can drop.
    pub used_bytes: u64,
}

impl Limit {
    pub fn free_bytes(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.used_bytes)
    }

    /// Null unless memory grows.
    pub fn seconds_left(&self, bytes_per_second: f64) -> Option<f64> {
        (bytes_per_second > 0.0).then(|| self.free_bytes() as f64 / bytes_per_second)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitSource {
    CgroupV1,
    CgroupV2,
    /// No cgroup sets a limit below the machine's RAM.
    #[default]
    Machine,
}

/// The growth in resident memory (with swap), split by what tracing saw. The three parts sum to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reconciliation {
    /// Resident on attaching. It has no stacks.
    pub initial_resident_bytes: u64,
    pub resident_growth_bytes: i64,
    pub traced_heap_bytes: i64,
    pub traced_mapping_bytes: i64,
    /// Negative when more was allocated than became resident.
    pub unexplained_bytes: i64,
    pub likely_causes: Vec<String>,
}

/// What `memleak map` prints and saves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryMap {
    pub schema: u32,
    pub pid: u32,
    pub comm: String,
    /// In seconds since the Unix epoch.
    pub taken_at: f64,
    pub threads: u64,
    pub categories: Vec<Usage>,
    /// The same memory by the categories of its runtime, if it has one.
    #[serde(default)]
    pub runtime: Option<Runtime>,
    pub memory_limit: Option<Limit>,
}
