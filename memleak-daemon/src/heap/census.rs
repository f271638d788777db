//! One census: what the heaps held, by type.

use std::cmp::Reverse;

use super::{reader::State, sample::Sample, shape::Shape, watch::Sighting};
use crate::{
    model::{
        Language,
        heap::{Allocator, Example, Heap, Pin, Referrer, Stack, Type},
        runtime::Runtime,
        scan::{Holder, SiteScan},
    },
    spans::Span,
    target::Family,
};

pub(super) const EXAMPLES: usize = 3;
const PINS: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Census {
    /// One for each allocator that was read. With none, there is no heap to report.
    pub allocators: Vec<Allocator>,
    pub types: Vec<Count>,
    pub returnable_bytes: u64,
    pub unread_bytes: u64,
    /// Whether blocks that are only cached may have been counted as used.
    pub caches_unread: bool,
    /// Why each allocator that is there and was not read could not be.
    pub not_understood: Vec<String>,
    /// Why the program's files could not be read, which leaves classes without their names.
    pub unnamed: Option<String>,
    /// Whether the types' `pointed_from` was looked for.
    pub referrers_sought: bool,
    /// The same for their `held_by`.
    pub holders_sought: bool,
    /// Why its runtime's objects have no classes, or no holders, as a sentence.
    pub runtime_unread: Option<String>,
    pub runtime: Option<Runtime>,
    /// Whether it has counted that one's objects at a cost that the next few will not have.
    pub is_dear: bool,
    /// Every extent, in no order, if they were wanted.
    pub blocks: Vec<Block>,
    /// The memory that the allocators hand out, sorted and disjoint.
    pub territory: Vec<Span>,
    /// The allocators' own records, in no order, if blocks were wanted.
    pub records: Vec<Span>,
    /// The blocks in use at the watched addresses, each with the place of its address among those.
    pub sightings: Vec<(usize, Sighting)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub address: u64,
    /// The bytes from there that the program may use.
    pub size: u64,
    /// Its type's place in `Census::types`, if it is used.
    pub kind: u32,
    /// What it takes from the heap beyond `size`.
    pub header: u16,
    pub state: State,
}

/// The used blocks of one type.
#[derive(Clone, Debug)]
pub struct Count {
    pub id: u64,
    pub family: Family,
    pub shape: Shape,
    pub bytes: u64,
    pub objects: u64,
    pub smallest: u64,
    pub largest: u64,
    /// The size of most blocks, if there is one, and its lead in the vote that finds it.
    pub(super) usual: (u64, u64),
    /// Free, resident bytes that lie beside its blocks, and how many of those do.
    pub(super) pinned: (u64, u64),
    pub(super) sample: Sample,
    pub pointed_from: Vec<Referrer>,
    /// For a runtime's objects: the address of their class, or of one such class.
    pub class: Option<u64>,
    pub held_by: Vec<Holder>,
    pub is_estimated: bool,
    pub stacks: Vec<Stack>,
}

impl Count {
    pub fn new(family: Family, shape: Shape) -> Self {
        Self {
            id: shape.id(family),
            family,
            shape,
            bytes: 0,
            objects: 0,
            smallest: u64::MAX,
            largest: 0,
            usual: (0, 0),
            pinned: (0, 0),
            sample: Sample::default(),
            pointed_from: Vec::new(),
            class: None,
            held_by: Vec::new(),
            is_estimated: false,
            stacks: Vec::new(),
        }
    }

    /// Of objects that were not met one by one. Each is taken to have their mean size.
    pub fn of_all(family: Family, shape: Shape, bytes: u64, objects: u64) -> Self {
        let each = bytes / objects.max(1);
        Self {
            bytes,
            objects,
            smallest: each,
            largest: each,
            usual: (each, 0),
            ..Self::new(family, shape)
        }
    }

    #[inline]
    pub fn add(&mut self, footprint: u64) {
        self.bytes = self.bytes.saturating_add(footprint);
        self.objects += 1;
        self.smallest = self.smallest.min(footprint);
        self.largest = self.largest.max(footprint);
        self.usual = match self.usual {
            (size, lead) if size == footprint || lead == 0 => (footprint, lead + 1),
            (size, lead) => (size, lead - 1),
        };
    }

    /// Adds the same type's blocks from another allocator.
    pub(super) fn absorb(&mut self, other: Self) {
        if other.objects > self.objects {
            (self.family, self.usual) = (other.family, other.usual);
        }
        (self.bytes, self.objects) =
            (self.bytes.saturating_add(other.bytes), self.objects + other.objects);
        (self.smallest, self.largest) =
            (self.smallest.min(other.smallest), self.largest.max(other.largest));
        self.pinned =
            (self.pinned.0.saturating_add(other.pinned.0), self.pinned.1 + other.pinned.1);
        self.sample.absorb(other.sample);
    }

    /// Its id as reports give it.
    pub fn key(&self) -> String {
        format!("{:016x}", self.id)
    }

    pub fn describe(&self) -> Type {
        let blocks = &self.sample.blocks;
        let spread = blocks.iter().step_by(blocks.len().div_ceil(EXAMPLES).max(1));
        let (name, language) = match &self.shape {
            Shape::Class(name) => (Some(name.to_string()), Language::Native),
            Shape::Object(language, name) => (Some(name.to_string()), *language),
            Shape::Size(_) => (None, Language::Native),
        };
        let held_by = Some(self.held_by.clone()).filter(|holders| !holders.is_empty());
        Type {
            id: self.key(),
            name,
            language,
            scan: SiteScan { held_by, ..SiteScan::default() },
            allocator: self.family.name().to_owned(),
            block_bytes: self.usual.0,
            smallest_block_bytes: self.smallest,
            largest_block_bytes: self.largest,
            live_bytes: self.bytes,
            live_objects: self.objects,
            pointed_from: self.pointed_from.clone(),
            estimated: self.is_estimated,
            stacks: self.stacks.clone(),
            examples: spread
                .map(|block| Example { address: block.address, size: block.size, contents: None })
                .collect(),
            ..Type::default()
        }
    }
}

impl Census {
    pub fn sum(&self, figure: fn(&Allocator) -> u64) -> u64 {
        self.allocators.iter().map(figure).fold(0, u64::saturating_add)
    }

    /// The heap, with no trends or verdicts and the largest types first.
    pub fn describe(&self) -> Option<Heap> {
        self.allocators.first()?;
        let mut types: Vec<_> = self.types.iter().map(Count::describe).collect();
        let pin = |(count, kind): (&Count, &Type)| Pin {
            type_id: kind.id.clone(),
            name: kind.label(),
            objects: count.pinned.1,
            free_resident_bytes: count.pinned.0,
        };
        let free_resident_bytes = self.sum(|allocator| allocator.free_resident_bytes);
        let pinning = |(count, _): &(&Count, _)| count.pinned.0 > free_resident_bytes / 20;
        let mut pinned_by: Vec<_> =
            self.types.iter().zip(&types).filter(pinning).map(pin).collect();
        pinned_by.sort_by_key(|pin| Reverse(pin.free_resident_bytes));
        pinned_by.truncate(PINS);
        types.sort_by(|a, b| b.live_bytes.cmp(&a.live_bytes).then(a.id.cmp(&b.id)));
        let mut allocators = self.allocators.clone();
        allocators.sort_by_key(|allocator| Reverse(allocator.used_bytes));
        Some(Heap {
            used_bytes: self.sum(|allocator| allocator.used_bytes),
            used_objects: self.types.iter().map(|count| count.objects).sum(),
            free_bytes: self.sum(|allocator| allocator.free_bytes),
            free_resident_bytes,
            returnable_bytes: self.returnable_bytes,
            cached_bytes: self.sum(|allocator| allocator.cached_bytes),
            unread_bytes: self.unread_bytes,
            exact: self.unread_bytes == 0
                && self.not_understood.is_empty()
                && !self.caches_unread
                && !types.iter().any(|kind| kind.estimated)
                && self.runtime.as_ref().is_none_or(|it| it.not_counted.is_none()),
            runtime: self.runtime.clone(),
            allocators,
            censuses: 1,
            pinned_by,
            types,
            ..Heap::default()
        })
    }

    /// What it could not see, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let unread = |why| format!("a heap was not understood, and is not counted: {why}");
        let mut warnings: Vec<_> = self.not_understood.iter().map(unread).collect();
        if self.allocators.is_empty() && warnings.is_empty() {
            warnings.push(
                "no heap of an allocator that memleak knows was found: the program has allocated \
                 nothing, or manages its memory itself"
                    .to_owned(),
            );
        }
        if self.unread_bytes > 0 {
            warnings.push(format!(
                "{} of the heap is not counted: its records were swapped out, damaged or changing",
                crate::units::bytes(self.unread_bytes as f64)
            ));
        }
        let unnamed = |why| format!("classes may go by their sizes, as no file was read: {why}");
        warnings.extend(self.unnamed.iter().map(unnamed));
        warnings.extend(self.runtime_unread.clone());
        let uncounted =
            |it: &Runtime| Some(format!("{}: {}", it.uncounted()?, it.not_counted.as_ref()?));
        warnings.extend(self.runtime.as_ref().and_then(uncounted));
        if self.caches_unread {
            warnings.push("freed blocks that wait in threads' caches may count as used".to_owned());
        }
        warnings
    }
}
