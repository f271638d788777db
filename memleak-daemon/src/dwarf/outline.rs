//! What one pass over a unit finds: its variables, its functions, and the scopes that names are in.

use std::ops::Range;

use gimli::{AttributeValue, DebuggingInformationEntry, Operation, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::sections::Bytes;

/// A name is qualified by no more than this many scopes.
const DEEPEST: usize = 32;
/// Of one function's code.
const MOST_RANGES: usize = 64;

/// Where a variable with a fixed place is, as its file counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fixed {
    Address(u64),
    ThreadLocal(u64),
}

/// A namespace or a record.
pub struct Scope<'a> {
    pub offset: UnitOffset,
    pub name: &'a [u8],
    pub is_definition: bool,
    parent: Option<usize>,
    end: UnitOffset,
}

#[derive(Default)]
pub struct Outline<'a> {
    /// By offset.
    pub scopes: Vec<Scope<'a>>,
    pub variables: FxHashMap<Fixed, UnitOffset>,
    pub functions: Vec<(Range<u64>, UnitOffset)>,
}

pub fn is_record(tag: gimli::DwTag) -> bool {
    [gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type, gimli::DW_TAG_union_type]
        .contains(&tag)
}

impl<'a> Outline<'a> {
    /// A damaged unit has what came before the damage.
    pub fn of(unit: UnitRef<Bytes<'a>>) -> Self {
        let mut outline = Self::default();
        let _ = outline.read(unit);
        outline
    }

    fn read(&mut self, unit: UnitRef<Bytes<'a>>) -> gimli::Result<()> {
        let (mut entries, mut entry) =
            (unit.entries_raw(None)?, DebuggingInformationEntry::default());
        // The scopes that the next entry may be in, with their depths.
        let mut open = Vec::<(usize, isize)>::new();
        while !entries.is_empty() {
            if !entries.read_entry(&mut entry)? {
                continue;
            }
            let (offset, tag) = (entry.offset(), entry.tag());
            while let Some((place, _)) = open.pop_if(|it| it.1 >= entry.depth()) {
                self.scopes[place].end = offset;
            }
            if is_record(tag) || tag == gimli::DW_TAG_namespace {
                let name =
                    entry.attr_value(gimli::DW_AT_name).and_then(|it| unit.attr_string(it).ok());
                self.scopes.push(Scope {
                    offset,
                    name: name.map_or(&[], |it| it.slice()),
                    is_definition: is_record(tag) && entry.has_attr(gimli::DW_AT_byte_size),
                    parent: open.last().map(|it| it.0),
                    end: UnitOffset(usize::MAX),
                });
                open.push((self.scopes.len() - 1, entry.depth()));
            } else if tag == gimli::DW_TAG_variable {
                let place = entry.attr_value(gimli::DW_AT_location).and_then(|it| fixed(unit, it));
                self.variables.extend(place.map(|place| (place, offset)));
            } else if tag == gimli::DW_TAG_subprogram {
                self.functions.extend(code(unit, &entry).map(|range| (range, offset)));
            }
        }
        Ok(())
    }

    /// The names of the scopes around an entry, the innermost first.
    pub fn around(&self, offset: UnitOffset) -> impl Iterator<Item = &'a [u8]> {
        let last = self.scopes.partition_point(|scope| scope.offset < offset).checked_sub(1);
        let chain = std::iter::successors(last, |&place| self.scopes[place].parent).take(DEEPEST);
        let scopes = chain.map(|place| &self.scopes[place]).filter(move |scope| offset < scope.end);
        scopes.map(|scope| scope.name).filter(|name| !name.is_empty())
    }
}

/// Of a function or a block.
pub fn code<'a>(
    unit: UnitRef<Bytes<'a>>,
    entry: &DebuggingInformationEntry<Bytes<'a>>,
) -> impl Iterator<Item = Range<u64>> + use<'a> {
    let mut ranges = unit.die_ranges(entry).ok();
    std::iter::from_fn(move || ranges.as_mut()?.next().ok()?)
        .take(MOST_RANGES)
        .map(|it| it.begin..it.end)
}

fn fixed<'a>(unit: UnitRef<Bytes<'a>>, location: AttributeValue<Bytes<'a>>) -> Option<Fixed> {
    let mut steps = location.exprloc_value()?.operations(unit.encoding());
    match (steps.next().ok()??, steps.next().ok()?) {
        (Operation::Address { address }, None) => Some(Fixed::Address(address)),
        (Operation::AddressIndex { index }, None) => unit.address(index).ok().map(Fixed::Address),
        (Operation::UnsignedConstant { value }, Some(Operation::TLS)) => {
            Some(Fixed::ThreadLocal(value))
        }
        _ => None,
    }
}
