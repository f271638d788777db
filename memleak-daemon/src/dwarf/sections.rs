//! A file's DWARF sections, mapped or unpacked.

use std::cell::OnceCell;

use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};

use crate::target::{Elf, Image, Section};

/// The most that a file's DWARF may unpack to, with its supplement's; and that of all a process's files.
const MOST_UNPACKED: u64 = 2 << 30;

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub struct Sections(DwarfSections<Section>, Option<DwarfSections<Section>>);

impl Sections {
    /// Without the places of variables.
    pub fn for_lines(elf: &Elf, supplement: Option<&Elf>) -> Option<Self> {
        let unused = [SectionId::DebugLoc, SectionId::DebugLocLists];
        Self::load(elf, supplement, &unused, &mut { MOST_UNPACKED })
    }

    fn load(
        elf: &Elf,
        supplement: Option<&Elf>,
        unused: &[SectionId],
        room: &mut u64,
    ) -> Option<Self> {
        let never = [SectionId::DebugMacinfo, SectionId::DebugMacro, SectionId::DebugTypes];
        let mut load = |elf: &Elf| {
            let section = |id: SectionId| match never.contains(&id) || unused.contains(&id) {
                true => Ok(Section::Unpacked(Vec::new())),
                false => elf.section(id.name(), room).ok_or(()),
            };
            DwarfSections::load(section).ok()
        };
        Some(Self(load(elf)?, supplement.and_then(load)))
    }

    pub fn borrow(&self) -> Dwarf<Bytes<'_>> {
        self.0.borrow_with_sup(self.1.as_ref(), |it| EndianSlice::new(it, LittleEndian))
    }
}

/// The sections of a process's files, each loaded when it is first needed.
pub struct Shelf<'a> {
    pub(super) images: &'a [Image],
    sections: Vec<OnceCell<Option<Sections>>>,
    room: std::cell::Cell<u64>,
}

impl<'a> Shelf<'a> {
    pub fn new(images: &'a [Image]) -> Self {
        let sections = images.iter().map(|_| OnceCell::new()).collect();
        Self { images, sections, room: MOST_UNPACKED.into() }
    }

    pub(super) fn get(&self, image: usize) -> Option<&Sections> {
        let load = || {
            let ((elf, supplement), mut room) = (self.images[image].dwarf()?, self.room.get());
            Sections::load(elf, supplement, &[], &mut room).inspect(|_| self.room.set(room))
        };
        self.sections[image].get_or_init(load).as_ref()
    }
}
