//! Unwind rules and function bounds from `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice,
    FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext, UnwindSection, Vendor,
};
use memleak_common::{Rule, RuleKind};

use super::Elf;
use crate::arch::{self, Code, Isa};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The most functions indexed in a file that has no search table.
const MAX_FUNCTIONS: usize = 1 << 21;

struct Entry<'a> {
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
    function: FrameDescriptionEntry<Bytes<'a>>,
}

impl Elf {
    /// The bounds of the function, or the split-off part of one, that holds an address.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let function = self.entry(address)?.function;
        Some(function.initial_address()..function.end_address())
    }

    /// How to unwind from the instruction at an address; `None` if the file doesn't say.
    pub fn rule_at(&self, address: u64) -> Option<Rule> {
        let entry = self.entry(address)?;
        Some(entry.rule(self.isa(), address).unwrap_or(Rule::plain(RuleKind::Unknown)))
    }

    /// The registers that a function has saved by an address: their numbers, and their offsets from
    /// its caller's stack pointer.
    pub fn saved_registers(&self, address: u64) -> Vec<(u16, i64)> {
        let Some(Entry { section, bases, function }) = self.entry(address) else {
            return Vec::new();
        };
        let mut context = UnwindContext::new();
        let row = function.unwind_info_for_address(&section, &bases, &mut context, address);
        let saved =
            row.iter().flat_map(|row| row.registers()).filter_map(|(register, rule)| match rule {
                RegisterRule::Offset(offset) => Some((register.0, *offset)),
                _ => None,
            });
        saved.collect()
    }

    fn entry(&self, address: u64) -> Option<Entry<'_>> {
        let entry = self.entry_by_table(address).or_else(|| self.entry_by_scan(address))?;
        entry.function.contains(address).then_some(entry)
    }

    fn entry_by_table(&self, address: u64) -> Option<Entry<'_>> {
        let table = self.frames.table?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(table);
        let header = EhFrameHdr::new(self.bytes_at(table)?, LittleEndian).parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let found = header.table()?.lookup(address, &bases).ok()?.direct().ok()?;
        self.entry_at(start, usize::try_from(found.checked_sub(start)?).ok()?)
    }

    fn entry_by_scan(&self, address: u64) -> Option<Entry<'_>> {
        let (start, size) = self.frames.section.filter(|_| self.frames.table.is_none())?;
        let index = self.frames.built.get_or_init(|| {
            let bytes = self.bytes_at(start).unwrap_or_default();
            index_functions(&bytes[..bytes.len().min(size as usize)], start)
        });
        let nearest = index.partition_point(|&(first, _)| first <= address).checked_sub(1)?;
        self.entry_at(start, index[nearest].1)
    }

    fn entry_at(&self, start: u64, offset: usize) -> Option<Entry<'_>> {
        let mut section = EhFrame::new(self.bytes_at(start)?, LittleEndian);
        // It only adds the instruction that says whether a return address is signed.
        section.set_vendor(Vendor::AArch64);
        let bases = BaseAddresses::default().set_eh_frame(start);
        let function =
            section.fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset);
        Some(Entry { function: function.ok()?, section, bases })
    }
}

fn index_functions(bytes: &[u8], start: u64) -> Vec<(u64, usize)> {
    let section = EhFrame::new(bytes, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(start);
    let (mut entries, mut index) = (section.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next()
        && index.len() < MAX_FUNCTIONS
    {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
        {
            index.push((function.initial_address(), function.offset()));
        }
    }
    index.sort_unstable();
    index
}

impl Entry<'_> {
    fn rule(&self, isa: &Isa, address: u64) -> Option<Rule> {
        if self.function.is_signal_trampoline() {
            return Some(isa.signal_rule);
        }
        let mut context = UnwindContext::new();
        let row = self.function.unwind_info_for_address(
            &self.section,
            &self.bases,
            &mut context,
            address,
        );
        let row = row.ok()?;
        arch::rule_of(isa, row, |expression| {
            Some(expression.get(&self.section).ok()?.operations(self.function.cie().encoding()))
        })
    }
}
