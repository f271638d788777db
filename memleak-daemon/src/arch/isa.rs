//! What sets one architecture, and Linux's conventions on it, apart from another.

use memleak_common::Rule;

use super::{
    instruction::{Instruction, Register, Set, Transfer},
    stopped::Stopped,
};

/// Searches code that lies at an address.
type Search<T> = for<'a> fn(&'a [u8], u64) -> Box<dyn Iterator<Item = T> + 'a>;

#[derive(Debug)]
pub struct Isa {
    pub name: &'static str,
    pub elf_machine: u16,

    pub(super) decode: fn(&[u8], u64) -> Option<Instruction>,
    /// Finds calls and jumps by their bytes, which is far quicker than decoding a whole file.
    pub transfers: Search<Transfer>,
    /// The same for the places that may load a word from a fixed address, and that address.
    pub(super) loads: Search<(u64, u64)>,
    /// How far before its jump a PLT entry may start.
    pub(super) stub_leads: &'static [u64],

    pub(super) arguments: [Register; 6],
    pub(super) results: [Register; 2],
    /// Those that a function keeps for its caller.
    pub(super) preserved: Set,
    pub(super) frame_pointer: Register,
    /// Where a call leaves its return address, unless it pushes that.
    pub(super) link: Option<Register>,
    /// How many registers can hold a pointer.
    pub registers: u64,
    /// Whether the bits above an address may hold a tag or a signature.
    pub(super) has_tags: bool,

    /// As DWARF numbers them.
    pub dwarf_stack_pointer: gimli::Register,
    pub dwarf_frame_pointer: gimli::Register,
    pub(super) dwarf_return_address: gimli::Register,
    /// The code that a signal's handler returns to, and the rule that leads on from there.
    pub signal_return: &'static [u8],
    pub signal_rule: Rule,

    /// A function may keep data this far below the stack pointer.
    pub red_zone: u64,
    /// The most that glibc's record of a thread takes.
    pub control_block: u64,
    /// If thread-local storage lies above the thread pointer, how far. That record is on the other side.
    pub tls_above: Option<u64>,
    /// Reads the words that ptrace and core files give as a thread's general registers.
    pub stopped: fn(&[u64]) -> Option<Stopped>,
}

impl Isa {
    /// The bits of a word that make an address, given one near the top of the address space. How many
    /// there are depends on the kernel's page size and on the processor.
    pub fn address_mask(&self, highest: u64) -> u64 {
        u64::MAX >> if self.has_tags { (highest | 1).leading_zeros() } else { 0 }
    }

    /// How many registers a function may save for its caller.
    pub fn preserved_registers(&self) -> u64 {
        self.preserved.count_ones().into()
    }

    /// The bytes that a call puts on the stack.
    pub fn pushed(&self) -> u64 {
        if self.link.is_some() { 0 } else { 8 }
    }
}
