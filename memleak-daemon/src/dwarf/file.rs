//! One module's DWARF: finds the unit of an entry, and follows references.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

use gimli::{
    AttributeValue, DebugInfoOffset, DebuggingInformationEntry, DwAt, Dwarf, UnitOffset, UnitRef,
};
use rustc_hash::FxHashMap;

use super::{
    outline::Outline,
    sections::{Bytes, Shelf},
};
use crate::target::Elf;

/// How many units are known, and how many of those are opened.
const MOST_UNITS: (usize, usize) = (1 << 20, 4096);
/// The bytes of units that are outlined.
const MOST_OUTLINED: usize = 512 << 20;
const MOST_NAME_BYTES: usize = 1024;
/// How many links lead from an instance or a definition to the entry that has its name and type.
const MOST_ORIGINS: usize = 4;

pub type Entry<'a> = DebuggingInformationEntry<Bytes<'a>>;

/// Where an entry lies: in the file itself or in its supplement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct At {
    pub in_supplement: bool,
    pub offset: usize,
}

pub struct File<'a> {
    dwarf: Dwarf<Bytes<'a>>,
    elves: (&'a Elf, Option<&'a Elf>),
    /// The offsets of the file's own units, and of its supplement's.
    starts: [Vec<usize>; 2],
    units: RefCell<FxHashMap<At, Option<Rc<Unit<'a>>>>>,
    outlined: Cell<usize>,
}

pub struct Unit<'a> {
    pub start: At,
    pub unit: gimli::Unit<Bytes<'a>>,
    outline: OnceCell<Outline<'a>>,
}

impl<'a> File<'a> {
    pub fn open(shelf: &'a Shelf<'a>, image: usize) -> Option<Self> {
        let (dwarf, elves) = (shelf.get(image)?.borrow(), shelf.images[image].dwarf()?);
        let (starts, units, outlined) = Default::default();
        let mut file = Self { dwarf, elves, starts, units, outlined };
        file.starts = [false, true].map(|part| file.list_units(part));
        Some(file)
    }

    fn list_units(&self, in_supplement: bool) -> Vec<usize> {
        let Some(dwarf) = self.part(in_supplement) else { return Vec::new() };
        let (mut headers, mut starts) = (dwarf.units(), Vec::new());
        while let Ok(Some(header)) = headers.next()
            && starts.len() < MOST_UNITS.0
        {
            starts.push(header.offset().0);
            // The kernel maps many pages around each header.
            if starts.len().is_multiple_of(16) {
                self.release(gimli::Section::reader(&dwarf.debug_info).slice());
            }
        }
        starts
    }

    pub fn part(&self, in_supplement: bool) -> Option<&Dwarf<Bytes<'a>>> {
        if in_supplement { self.dwarf.sup() } else { Some(&self.dwarf) }
    }

    /// Takes bytes that have been searched out of memleak's resident memory.
    pub fn release(&self, bytes: &[u8]) {
        [self.elves.0].into_iter().chain(self.elves.1).for_each(|elf| elf.release(bytes));
    }

    /// The starts of the file's own units.
    pub fn starts(&self) -> impl Iterator<Item = At> {
        self.starts[0].iter().map(|&offset| At { in_supplement: false, offset })
    }

    /// The start of the unit that an offset lies in, and of the next one.
    pub fn bounds(&self, at: At) -> Option<(At, usize)> {
        let starts = &self.starts[usize::from(at.in_supplement)];
        let next = starts.partition_point(|&start| start <= at.offset);
        let start = At { offset: *starts.get(next.checked_sub(1)?)?, ..at };
        Some((start, starts.get(next).copied().unwrap_or(usize::MAX)))
    }

    /// Reads a unit's first entry, and keeps nothing.
    pub fn peek(&self, start: At) -> Option<gimli::Unit<Bytes<'a>>> {
        let dwarf = self.part(start.in_supplement)?;
        dwarf.unit(dwarf.debug_info.header_from_offset(DebugInfoOffset(start.offset)).ok()?).ok()
    }

    pub fn unit(&self, at: At) -> Option<Rc<Unit<'a>>> {
        let ((start, _), mut units) = (self.bounds(at)?, self.units.borrow_mut());
        if units.len() >= MOST_UNITS.1 && !units.contains_key(&start) {
            return None;
        }
        let open =
            || Some(Rc::new(Unit { start, unit: self.peek(start)?, outline: OnceCell::new() }));
        units.entry(start).or_insert_with(open).clone()
    }

    pub fn entry(&self, at: At) -> Option<(Rc<Unit<'a>>, Entry<'a>)> {
        let unit = self.unit(at)?;
        let entry = unit.unit.entry(UnitOffset(at.offset - unit.start.offset)).ok()?;
        Some((unit, entry))
    }

    pub fn view<'b>(&'b self, unit: &'b Unit<'a>) -> UnitRef<'b, Bytes<'a>> {
        unit.unit.unit_ref(self.part(unit.start.in_supplement).unwrap_or(&self.dwarf))
    }

    /// Empty once too much has been outlined.
    pub fn outline<'b>(&self, unit: &'b Unit<'a>) -> &'b Outline<'a> {
        unit.outline.get_or_init(|| {
            self.outlined.set(self.outlined.get().saturating_add(unit.unit.header.unit_length()));
            let has_room = self.outlined.get() <= MOST_OUTLINED;
            if has_room { Outline::of(self.view(unit)) } else { Outline::default() }
        })
    }

    pub fn name(&self, unit: &Unit<'a>, entry: &Entry<'a>) -> Option<String> {
        let name = self.view(unit).attr_string(entry.attr_value(gimli::DW_AT_name)?).ok()?;
        Some(text(name.slice()))
    }

    /// The entry and its origins, the nearest first.
    pub fn origins(&self, at: At) -> impl Iterator<Item = (Rc<Unit<'a>>, Entry<'a>)> {
        let next = |(unit, entry): &(Rc<Unit>, Entry)| {
            let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            self.entry(links.into_iter().find_map(|link| unit.follow(entry, link))?)
        };
        std::iter::successors(self.entry(at), next).take(MOST_ORIGINS)
    }

    /// Of a variable.
    pub fn type_of(&self, at: At) -> Option<At> {
        self.origins(at).find_map(|(unit, entry)| unit.follow(&entry, gimli::DW_AT_type))
    }
}

impl Unit<'_> {
    pub fn at(&self, offset: UnitOffset) -> At {
        At { offset: self.start.offset.saturating_add(offset.0), ..self.start }
    }

    pub fn follow(&self, entry: &Entry, attribute: DwAt) -> Option<At> {
        match entry.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => Some(self.at(offset)),
            AttributeValue::DebugInfoRef(offset) => Some(At { offset: offset.0, ..self.start }),
            AttributeValue::DebugInfoRefSup(offset) => {
                Some(At { in_supplement: true, offset: offset.0 })
            }
            _ => None,
        }
    }
}

pub fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(MOST_NAME_BYTES)]).into_owned()
}
