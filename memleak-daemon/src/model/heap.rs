//! What a census found. Bytes are the allocator's, with its rounding and headers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Frame, Language, Verdict,
    runtime::{Runtime, is_the_jdks},
    scan::{Holder, RootKind, SiteScan},
};
use crate::units;

/// The sum of a process's heaps, with the blocks from before attaching.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heap {
    pub used_bytes: u64,
    pub used_objects: u64,
    /// Freed or never handed out, whether resident or not.
    pub free_bytes: u64,
    /// The part of `free_bytes` that is in RAM.
    pub free_resident_bytes: u64,
    /// The part of that which the allocator could give back to the kernel.
    pub returnable_bytes: u64,
    /// The part of `free_bytes` that waits in threads' caches and lists of that kind.
    pub cached_bytes: u64,
    /// Left out, because their records were swapped out, damaged, or changing.
    pub unread_bytes: u64,
    /// Whether every record and cache was read. A running heap is still read over some time.
    pub exact: bool,
    /// Each allocator's share, by used bytes, descending.
    pub allocators: Vec<Allocator>,
    pub censuses: u64,
    /// How long the last one took.
    pub census_seconds: f64,
    /// The gravest of the types' verdicts and `overall_verdict`.
    pub verdict: Verdict,
    /// The verdict on all the types together but those that leak, for growth that no one type shows;
    /// why; and their rate.
    pub overall_verdict: Verdict,
    pub reason: String,
    pub overall_growth_bytes_per_second: f64,
    pub overall_growth_uncertainty_bytes_per_second: Option<f64>,
    pub overall_growth_is_lower_bound: bool,
    /// The id of the class whose containers and parts account for that growth.
    pub overall_part_of: Option<String>,
    /// Of `used_bytes`. Null before there is a trend.
    pub growth_bytes_per_second: Option<f64>,
    /// Half the width of its 95% interval.
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    /// When each point of every series here was taken. Empty for a single census.
    pub series_seconds: Vec<f64>,
    pub used_bytes_series: Vec<u64>,
    pub free_resident_bytes_series: Vec<u64>,
    /// The types whose blocks lie beside free memory and keep it resident, by bytes, descending.
    pub pinned_by: Vec<Pin>,
    /// How to make the allocator give memory back. Null unless it is the cause.
    pub remedy: Option<String>,
    /// Null unless the process has one with a collected heap.
    pub runtime: Option<Runtime>,
    /// Ordered as sites are.
    pub types: Vec<Type>,
    /// What `--top` and `--cutoff` left out of `types`.
    pub omitted: Omitted,
}

impl Heap {
    /// What a scan found lost of its types, listed or not.
    pub fn lost_bytes(&self) -> u64 {
        let listed = self.types.iter().map(|kind| kind.scan.lost_bytes());
        listed.fold(self.omitted.unreachable_bytes, u64::saturating_add)
    }

    /// The type with that [`Type::number`].
    pub fn kind(&self, number: u64) -> Option<&Type> {
        self.types.iter().find(|kind| kind.number() == number)
    }

    /// Of those that an allocator has handed out.
    pub fn largest_block_bytes(&self) -> Option<u64> {
        self.types
            .iter()
            .filter(|kind| !kind.is_collected())
            .map(|kind| kind.largest_block_bytes)
            .max()
    }

    /// Whether a type is a part of a class that is listed, with as grave a verdict.
    pub fn lists_whole_of(&self, part: &Type) -> bool {
        let whole = |id: &String| self.types.iter().find(|it| it.id == *id);
        part.part_of.as_ref().and_then(whole).is_some_and(|it| it.verdict <= part.verdict)
    }

    /// Gives each pin the present label of its type.
    pub fn name_pins(&mut self) {
        for pin in &mut self.pinned_by {
            let kind = self.types.iter().find(|kind| kind.id == pin.type_id);
            pin.name = kind.map_or(std::mem::take(&mut pin.name), Type::label);
        }
    }

    /// Makes the types' live figures count only blocks that are known to be this many seconds old.
    pub fn drop_younger(&mut self, seconds: f64) {
        for kind in &mut self.types {
            kind.ages.retain(|age| age.at_least_seconds >= seconds);
            let sum =
                |figure: fn(&Age) -> u64| kind.ages.iter().map(figure).fold(0, u64::saturating_add);
            kind.live_bytes = kind.live_bytes.min(sum(|age| age.live_bytes));
            kind.live_objects = kind.live_objects.min(sum(|age| age.live_objects));
            kind.scan.unreachable_bytes = kind.scan.unreachable_bytes.min(Some(kind.live_bytes));
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocator {
    pub name: String,
    pub used_bytes: u64,
    pub free_bytes: u64,
    pub free_resident_bytes: u64,
    pub cached_bytes: u64,
}

/// The blocks of one class or, failing that, of one size. In Go, those from one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Type {
    /// The same in every census and every run.
    pub id: String,
    /// Null if it is known only by size.
    pub name: Option<String>,
    pub language: Language,
    /// For a class whose objects lie in several, the one that has the most of them.
    pub allocator: String,
    /// The usual size of its blocks, and the range of their sizes.
    pub block_bytes: u64,
    pub smallest_block_bytes: u64,
    pub largest_block_bytes: u64,
    pub live_bytes: u64,
    pub live_objects: u64,
    pub growth_bytes_per_second: f64,
    pub growth_objects_per_second: f64,
    /// Half the width of the growth rate's 95% interval. Null before there is a trend.
    pub growth_uncertainty_bytes_per_second: Option<f64>,
    /// Whether the rate is only the least that it can be. It then has no uncertainty.
    pub growth_is_lower_bound: bool,
    pub verdict: Verdict,
    /// Why it has its verdict, in one line.
    pub reason: String,
    /// At the heap's `series_seconds`.
    pub live_bytes_series: Vec<u64>,
    /// Oldest first, estimated from a sample. Empty for a single census.
    pub ages: Vec<Age>,
    /// For a nameless type: what points to its blocks, estimated from a sample, by share.
    pub pointed_from: Vec<Referrer>,
    /// A few of its blocks; of a type that grows, ones that came and stayed.
    pub examples: Vec<Example>,
    /// As a site has it, with the ids and names of types in place of those of sites.
    #[serde(flatten)]
    pub scan: SiteScan,
    /// The ids of the sites that are known to allocate it.
    pub sites: Vec<String>,
    /// The id of the class whose objects, or whose holder, have most of its growth.
    pub part_of: Option<String>,
    /// Whether its live figures are estimates.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// The largest of those that its runtime has recorded. In a trace they are sites.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    pub id: String,
    pub live_bytes: u64,
    pub live_objects: u64,
    /// Innermost first.
    pub frames: Arc<[Frame]>,
}

impl Type {
    /// Whether it lies in a runtime's collected heap, which no probe sees into.
    pub fn is_collected(&self) -> bool {
        self.language.is_collected()
    }

    /// Whether it is a class of a language's own, which says less than the user's or a package's.
    pub fn is_built_in(&self) -> bool {
        let name = self.name.as_deref().unwrap_or_default();
        match self.language {
            Language::Java => name.ends_with("[]") || is_the_jdks(name),
            Language::Javascript => {
                !name.starts_with(char::is_uppercase)
                    || name.ends_with("Array")
                    || ["Object", "Map", "Set", "Promise", "Date", "ArrayBuffer"].contains(&name)
            }
            _ => !name.contains('.'),
        }
    }

    /// Its id, as a census has it.
    pub fn number(&self) -> u64 {
        u64::from_str_radix(&self.id, 16).unwrap_or(0)
    }

    /// Its name, or its size: `48-byte blocks`.
    pub fn title(&self) -> String {
        let (least, most) = (self.smallest_block_bytes, self.largest_block_bytes);
        let [from, to] = [least, most].map(|bytes| units::bytes(bytes as f64));
        match &self.name {
            Some(name) => name.clone(),
            None if least >= most && self.block_bytes < 100_000 => {
                format!("{}-byte blocks", self.block_bytes)
            }
            None if least >= most || from == to => {
                format!("blocks of {}", units::bytes(self.block_bytes as f64))
            }
            None => format!("blocks of {from} to {to}"),
        }
    }

    /// Those that its runtime's own references show, which needs no scan.
    pub fn holders(&self) -> &[Holder] {
        let all = self.scan.held_by.as_deref().unwrap_or_default();
        if all.iter().all(|holder| holder.language != Language::Native) { all } else { &[] }
    }

    /// The one of those that has gained the most or, failing that, has most of it.
    pub fn main_holder(&self) -> Option<&Holder> {
        let gains = self.holders().first().filter(|first| first.gained_bytes > Some(0));
        gains.or(self.holders().iter().find(|it| it.bytes > self.live_bytes / 2))
    }

    /// Its title, with what holds or points to most of it: `48-byte blocks, pointed to from Session+16`.
    pub fn label(&self) -> String {
        if let Some(holder) = self.main_holder() {
            let path = holder.path.as_ref().unwrap_or(&holder.root);
            return match holder.root_kind {
                RootKind::ReferenceLeak => format!("{}, by a reference leak", self.title()),
                RootKind::Garbage => format!("{}, in dead objects", self.title()),
                RootKind::Uncollected => format!("{}, in cycles", self.title()),
                _ => format!("{}, held by {path}", self.title()),
            };
        }
        let by_field = self
            .scan
            .held_by
            .iter()
            .flatten()
            .find(|it| it.by_field && it.bytes > self.live_bytes / 2);
        if let Some(path) = by_field.and_then(|it| it.path.as_ref()) {
            return format!("{}, held by {path}", self.title());
        }
        let Some(first) = self.pointed_from.first().filter(|first| first.share >= 0.25) else {
            return self.title();
        };
        let part = if first.share < 0.75 { "partly " } else { "" };
        format!("{}, {part}pointed to from {}", self.title(), first.place(self))
    }
}

/// The live blocks that have been there for at least this long, and are in no older entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Age {
    pub at_least_seconds: f64,
    pub live_bytes: u64,
    pub live_objects: u64,
}

/// A type or a global variable that points to another type's blocks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Referrer {
    /// The type's title, or the variable's name.
    pub name: String,
    /// The type's id; null for a variable.
    #[serde(rename = "type")]
    pub type_id: Option<String>,
    /// Where in it most of the pointers lie, if that is one place.
    pub offset: Option<u64>,
    /// Of the bytes of the type that it points to, from 0 to 1.
    pub share: f64,
}

impl Referrer {
    /// `Session+16`, as seen from the type that it points to.
    pub fn place(&self, target: &Type) -> String {
        match (&self.type_id, self.offset) {
            (Some(id), _) if *id == target.id => "each other".to_owned(),
            (None, None | Some(0)) => format!("the global {}", self.name),
            (None, Some(offset)) => format!("the global {}+{offset}", self.name),
            (Some(_), None) => self.name.clone(),
            (Some(_), Some(offset)) if self.name.contains("blocks") => {
                format!("offset {offset} of {}", self.name)
            }
            (Some(_), Some(offset)) => format!("{}+{offset}", self.name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Example {
    pub address: u64,
    /// The bytes from there that the program may use.
    pub size: u64,
    /// Only on request. A byte on a page that is not resident is null.
    pub contents: Option<Vec<Option<u8>>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    /// The type's id and label.
    #[serde(rename = "type")]
    pub type_id: String,
    pub name: String,
    /// How many of its blocks lie beside free memory.
    pub objects: u64,
    pub free_resident_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Omitted {
    pub types: u64,
    pub leaking_types: u64,
    pub live_bytes: u64,
    pub unreachable_bytes: u64,
    /// The gravest of their verdicts, and the sum of the rates of those that grow.
    pub verdict: Verdict,
    pub growth_bytes_per_second: f64,
}

impl Omitted {
    pub fn add(&mut self, kind: &Type) {
        let leaking = (kind.verdict == Verdict::Leaking).into();
        self.types = self.types.saturating_add(1);
        self.leaking_types = self.leaking_types.saturating_add(leaking);
        self.live_bytes = self.live_bytes.saturating_add(kind.live_bytes);
        self.unreachable_bytes =
            self.unreachable_bytes.saturating_add(kind.scan.unreachable_bytes.unwrap_or(0));
        self.verdict = self.verdict.min(kind.verdict);
        if kind.verdict <= Verdict::Suspect {
            self.growth_bytes_per_second += kind.growth_bytes_per_second;
        }
    }
}
