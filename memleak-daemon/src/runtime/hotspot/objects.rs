//! How this VM packs its references and its objects' headers.

use super::vm::Vm;
use crate::{runtime::memory::Memory, spans::Span};

/// With compact headers, an object's class is in its first word from this bit on.
const COMPACT_CLASS: u32 = 42;
/// The low bits of the first word of an object that the collector has moved.
const MOVED: u64 = 3;

/// What a packed pointer is shifted by, and then added to.
#[derive(Clone, Copy)]
struct Packing {
    base: u64,
    shift: u32,
}

#[derive(Clone)]
pub struct Objects {
    pub heap: Span,
    /// The address of the VM's record of the heap.
    pub record: u64,
    references: Option<Packing>,
    classes: Option<Packing>,
    is_compact: bool,
    pub alignment: u64,
}

impl Objects {
    pub fn of(memory: &mut impl Memory, vm: &Vm) -> Option<Self> {
        let record = vm.pointer(memory, 0, "Universe::_collectedHeap")?;
        let mut packing = |flag, owner: &str, old: &str| {
            let field =
                |name| format!("{owner}::{name}|{owner}::{old}.{name}|Universe::{old}.{name}");
            let base = vm.word(memory, 0, &field("_base"))?;
            let shift = vm.int(memory, 0, &field("_shift")).filter(|&shift| shift < 32)? as u32;
            Some(vm.is_set(memory, flag).then_some(Packing { base, shift }))
        };
        Some(Self {
            references: packing("UseCompressedOops", "CompressedOops", "_narrow_oop")?,
            classes: packing(
                "UseCompressedClassPointers",
                "CompressedKlassPointers",
                "_narrow_klass",
            )?,
            heap: region(memory, vm, vm.at(record, "CollectedHeap::_reserved")?)?,
            record,
            is_compact: vm.is_set(memory, "UseCompactObjectHeaders"),
            alignment: vm
                .int(memory, 0, "ObjectAlignmentInBytes")
                .filter(|it| (8..=256).contains(it))?,
        })
    }

    /// The bytes of a reference in the heap. One outside it is never packed, but on a stack.
    pub fn width(&self) -> u64 {
        if self.references.is_some() { 4 } else { 8 }
    }

    /// `None` unless it leads into the heap.
    #[inline]
    pub fn reference(&self, memory: &mut impl Memory, slot: u64, width: u64) -> Option<u64> {
        let address = match self.references.filter(|_| width == 4) {
            Some(packing) => packing.unpack(memory.int(slot, 0).filter(|&packed| packed != 0)?),
            None => memory.word(slot)?,
        };
        (self.heap.contains(&address) && address.is_multiple_of(8)).then_some(address)
    }

    /// `None` if it has been moved.
    #[inline]
    pub fn class(&self, memory: &mut impl Memory, object: u64) -> Option<u64> {
        let first = memory.word(object).filter(|first| first & MOVED != MOVED)?;
        match self.classes {
            Some(packing) if self.is_compact => Some(packing.unpack(first >> COMPACT_CLASS)),
            Some(packing) => Some(packing.unpack(memory.int(object, 8)?)),
            None => memory.word(object + 8),
        }
    }

    pub fn length(&self, memory: &mut impl Memory, array: u64) -> Option<u64> {
        let header = if self.is_compact {
            8
        } else if self.classes.is_some() {
            12
        } else {
            16
        };
        memory.int(array, header)
    }
}

impl Packing {
    #[inline]
    fn unpack(self, packed: u64) -> u64 {
        self.base.wrapping_add(packed << self.shift)
    }
}

pub fn region(memory: &mut impl Memory, vm: &Vm, region: u64) -> Option<Span> {
    let start = vm.word(memory, region, "MemRegion::_start")?;
    let bytes = vm.word(memory, region, "MemRegion::_word_size")?.checked_mul(8)?;
    Some(start..start.checked_add(bytes).filter(|&end| end < 1 << 56)?)
}
