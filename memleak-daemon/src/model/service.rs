//! A service: several processes, with one verdict.

use serde::{Deserialize, Serialize};

use super::{
    Kind, Process, Verdict,
    heap::Type,
    memory::Limit,
    trend::{Credit, Group},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    pub name: String,
    /// The option that chose its processes. Null for those that were followed as they forked.
    pub selector: Option<String>,
    /// Those that run, and those that have ended and whose evidence counts. Ascending.
    pub pids: Vec<u32>,
    pub running_pids: Vec<u32>,
    pub verdict: Verdict,
    /// The verdict's headline.
    pub reason: String,
    /// What its processes gain together while they live. One that is replaced gives its part back.
    pub growth_bytes_per_second: f64,
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    pub growth_is_lower_bound: bool,
    /// Its findings. That for types whose line is not known has an empty frame.
    pub groups: Vec<Group>,
    pub duration_seconds: f64,
    /// How many of its processes have exited, and the median age at which the latest did.
    pub exited_processes: u64,
    pub life_seconds: Option<f64>,
    /// Of `pids`: how many have had probes, and how many only censuses.
    pub probed_processes: u64,
    pub counted_processes: u64,
    /// In RAM or in swap, with each shared page counted once.
    pub resident_bytes: Option<u64>,
    pub memory_limit: Option<Limit>,
    /// Null unless it grows, and so does the memory under its limit.
    pub time_to_limit_seconds: Option<f64>,
    pub warnings: Vec<String>,
    /// The evidence, with the most numerous kind of process first.
    pub pools: Vec<Pool>,
}

/// The processes that run one program, or the parents that fork those.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    /// How many of them run at a time, and how many have been watched.
    pub processes: u64,
    pub watched: u64,
    /// The median age at which the latest of them exited.
    pub life_seconds: Option<f64>,
    /// As if they were one process: the findings, and the largest of the other sites and types.
    pub sum: Process,
}

impl Service {
    /// A lone process speaks for itself, in reports and at the gate.
    pub fn has_several(&self) -> bool {
        self.pids.len() > 1
    }

    /// Whether it has, or has had, several processes that run this program.
    pub fn has_many_of(&self, executable: &Option<String>) -> bool {
        let is_many = |it: &Pool| it.processes > 1 || it.life_seconds.is_some();
        self.pools.iter().any(|it| it.sum.executable == *executable && is_many(it))
    }

    /// The pool that one of its findings is from.
    pub fn pool_of(&self, group: &Group) -> Option<&Process> {
        self.pools.iter().map(|pool| &pool.sum).find(|sum| match group.sites.first() {
            Some(_) => sum.trend.groups.contains(group),
            None => sum.unplaced().as_ref() == Some(group),
        })
    }
}

impl Process {
    /// What its heap gains that no site accounts for, as one finding.
    pub fn unplaced(&self) -> Option<Group> {
        let heap = self.heap.as_ref().filter(|heap| heap.verdict <= Verdict::Suspect)?;
        let is_apart = |it: &&Type| it.verdict == heap.verdict && !self.has_lines_for(it);
        let mut types = Vec::from_iter(heap.types.iter().filter(is_apart));
        types.sort_by_key(|kind| kind.part_of.is_some());
        let has_rest = heap.overall_verdict == heap.verdict;
        let rest = (
            heap.overall_growth_bytes_per_second,
            heap.overall_growth_uncertainty_bytes_per_second,
        );
        let rates = types
            .iter()
            .map(|it| (it.growth_bytes_per_second, it.growth_uncertainty_bytes_per_second));
        let rates = Vec::from_iter(rates.chain(has_rest.then_some(rest)));
        let rate: f64 = rates.iter().map(|it| it.0).sum();
        // A site's blocks may be of these types, though none of them was seen to be.
        let lines = self
            .trend
            .groups
            .iter()
            .filter(|it| it.verdict <= heap.verdict && it.kind == Kind::Heap);
        let placed =
            heap.types.iter().filter(|it| it.verdict == heap.verdict && self.has_lines_for(it));
        let spare = lines.clone().map(|it| it.growth_bytes_per_second).sum::<f64>()
            - placed.map(|it| it.growth_bytes_per_second).sum::<f64>();
        let is_parts = !has_rest && types.iter().all(|it| heap.lists_whole_of(it));
        if rates.is_empty() || lines.count() > 0 && (is_parts || spare >= EXPLAINED * rate) {
            return None;
        }
        let sum = |figure: fn(&Type) -> u64| {
            types.iter().map(|it| figure(it)).fold(0, u64::saturating_add)
        };
        let credit = |it: &&Type| Credit {
            type_id: it.id.clone(),
            name: it.title(),
            share: 1.0,
            estimated_earlier_bytes: 0,
        };
        Some(Group {
            verdict: heap.verdict,
            reason: types.first().map_or(&heap.reason, |kind| &kind.reason).clone(),
            growth_bytes_per_second: rate,
            growth_uncertainty_bytes_per_second: rates.iter().map(|it| it.1).sum(),
            live_bytes: sum(|it| it.live_bytes),
            live_objects: sum(|it| it.live_objects),
            verdict_live_bytes: sum(|it| it.live_bytes),
            types: types.iter().map(credit).collect(),
            ..Group::default()
        })
    }
}

/// Sites account for types if they come to this share of them. The rest may be the allocator's rounding.
const EXPLAINED: f64 = 0.5;
